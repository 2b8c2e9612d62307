import { expect, test } from "vitest";
import { stdoutOf, useCluster } from "../cli/shared.ts";

const cluster = useCluster({ agents: { n1: {} } });

const run = (steps: string) => cluster.launch(["run", "-f", "-"], { input: `type: workflow\nsteps:${steps}` }).done;

test.each([
  ["seq 100000", "result", "UTF-8 of at most 256KiB", 1],
  ["printf 'caf\\351'", "result", "UTF-8 of at most 256KiB", 1],
  ["printf 'caf\\351' >file", "outputs.file", "it is not UTF-8", 125],
])("%s fails its step, as its %s cannot be a value", async (command, value, cause, exitCode) => {
  const { code, stdout, stderr } = await run(`
  - name: a
    for_each: [1]
    outputs: {file: file}
    commands:
      - touch file
      - ${command}
  - {name: b, needs: a, commands: ["echo \${{ steps.a.${value} }}"]}`);
  expect({ code, stderr }).toEqual({ code: exitCode, stderr: expect.stringContaining(cause) });
  expect(stdout).not.toContain("[b]");
});

test("a number in a result keeps its spelling in a loop", async () => {
  const printed = run(`
  - {name: a, for_each: [3.10], commands: ["echo \${{ item }}"]}
  - {name: b, needs: a, for_each: steps.a.result, commands: ["echo \${{ item }}"]}`);
  expect(await stdoutOf(printed)).toContain("[b(0:3.10)] 3.10\n");
});
