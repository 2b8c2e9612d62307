import { expect, test } from "vitest";
import { stdoutOf, useCluster } from "../cli/shared.ts";

const cluster = useCluster({ agents: { n1: {} } });

const run = (workflow: string) => cluster.launch(["run", "-f", "-"], { input: `type: workflow\n${workflow}` }).done;

test.each([
  `commands: ['echo \${{ steps.a.result }}']`,
  `commands: ['echo \${{ steps.a.outputs.part }}']`,
  "commands: [cat part], inputs: {part: a.part}",
])("an array's first task does not pass for all of them in %s", async (fields) => {
  const outcome = await run(`steps:
  - {name: a, array: 1-3, commands: [echo $BERTH_TASK_INDEX | tee part], outputs: {part: part}}
  - {name: b, needs: a, ${fields}}`);
  expect(outcome).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(/step b: .*a is an array/) });
});

test("a step's variable overrides its workflow's secret", async () => {
  await cluster.admin.setSecret("url", "production");
  const printed = run(`params: {port: 80}
env: {FIXED: "\${{ secrets.url }}", VARYING: "\${{ secrets.url }}:\${{ params.port }}"}
steps:
  - {name: a, env: {FIXED: test, VARYING: test}, commands: [echo $FIXED $VARYING]}
  - {name: b, needs: a, commands: [echo $FIXED $VARYING]}`);
  expect(await stdoutOf(printed)).toBe("[a] test test\n[b] production production:80\n");
});

test("a long id in a step's JSON keeps its digits", async () => {
  const printed = run(`steps:
  - name: a
    command: [echo, '{"id": 1234567890123456789, "at": 1700000000000001}']
  - name: b
    needs: a
    command:
      - echo
      - \${{ fromJSON(steps.a.result).id }}
      - \${{ jsonpath(steps.a.result, '$.id') }}
      - \${{ fromJSON(steps.a.result).at + 1 }}`);
  expect(await stdoutOf(printed)).toContain("[b] 1234567890123456789 1234567890123456789 1700000000000002\n");
});
