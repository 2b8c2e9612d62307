// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the files under test use that syntax.
import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { withUpload } from "../../src/formats/task/files.ts";
import { read, refusal, specOf } from "./read.ts";
import { played } from "./workflow-play.ts";

/** Each step is on a line of its own, from line 3. */
const workflow = (steps: string[], rest = "") =>
  `type: workflow\nsteps:\n${steps.map((step) => `  - {${step}}\n`).join("")}${rest}`;

describe("reading", () => {
  test("steps wait for what they need, and take values from it", () => {
    const w = played(
      workflow(
        [
          "name: list, command: [ls], outputs: {count: n.txt}",
          "name: each, needs: list, for_each: steps.list.result, command: [echo, '${{ item.id }}/${{ params.who }}']",
          "name: few, needs: list, when: int(steps.list.outputs.count) < 2, command: [x]",
          "name: sum, needs: [each, few], command: [echo, '${{ steps.each.result }}', '${{ steps.few.exit_code }}']",
        ],
        "params: {who: me}\nfinally: {command: [echo, '${{ workflow.status }}']}",
      ),
      { params: { who: "you" } },
    );
    w.end("list", 0, { result: '[{"id":1},{"id":2}]', values: { count: "2" } });
    expect(w.running().map(w.command)).toEqual(["echo 1/you", "echo 2/you"]);
    for (const name of w.running()) w.end(name, 0, { result: "7" });
    expect(w.command("sum")).toBe("echo [7,7] -1");
    expect(w.end("sum").command("finally")).toBe("echo Succeeded");
    expect([w.end("finally").job.state, w.outcomes().few]).toEqual(["succeeded", "Skipped"]);
  });

  test("an exit code is a number, and a step can follow a failure", () => {
    const mend = "name: mend, needs: a.Failed, when: steps.a.exit_code == 3, command: [x]";
    expect(
      played(workflow(["name: a, command: [x]", mend]))
        .end("a", 3)
        .running(),
    ).toEqual(["mend"]);
  });

  test.each([
    ["true", "running"],
    ["false", "succeeded"],
    ["", "failed"],
    ["1 == 1", "failed"],
  ])("a condition that is the text %j", (go, state) => {
    const file = workflow(["name: a, when: params.go, command: [x]"], "params: {go: }");
    expect(played(file, { params: { go } }).job.state).toBe(state);
  });

  test("lists and paths take values, and keep their own braces", () => {
    const step = "name: a, for_each: ['${{ params.p }}', '$${{ x }} {{item}}'], command: [echo, '${{ item }}']";
    const w = played(workflow([`${step}, outputs: {o: 'out/\${{ item }}'}`], "params: {p: '${{ env.TOKEN }}'}"));
    expect(w.running().map(w.command)).toEqual(["echo from outside", "echo ${{ x }} {{item}}"]);
    expect(w.payload("a(0:from outside)").downloads).toEqual([{ name: "o", path: "out/from outside" }]);
  });

  test("a skipped step has no result, and a command can spell the braces", () => {
    const b = `name: b, needs: a, command: [echo, "\${{ steps.a.result ?? 'none' }}", '$\${{ x }}']`;
    expect(played(workflow(["name: a, when: false, command: [x]", b])).command("b")).toBe("echo none ${{ x }}");
  });

  test("a parameter may be a list", () => {
    const w = played(workflow(["name: a, for_each: params.sizes, command: [x]"], "params: {sizes: [1, 2]}"));
    expect(w.running()).toEqual(["a(0:1)", "a(1:2)"]);
  });

  test("an output is a file for the step that lists it", () => {
    const file = { blob: "a".repeat(64), bytes: 1 };
    const steps = [
      "name: a, command: [x], outputs: {bin: x.o}",
      "name: b, needs: a, command: [x], inputs: {in: a.bin}",
    ];
    const w = played(workflow(steps)).end("a", 0, { files: { bin: file } });
    expect(w.payload("b").uploads).toEqual([{ ...file, path: "in" }]);
  });

  test("a step waits for a time, or for a person's values", () => {
    const w = played(
      workflow([
        "name: nap, wait: 1m",
        "name: ask, needs: nap, wait: resume, outputs: {who: , why: none}",
        "name: say, needs: ask, command: [echo, '${{ steps.ask.outputs.who }}', '${{ steps.ask.outputs.why }}']",
      ]),
    );
    w.c.wait("1m").do("a", { type: "resume", job: w.id, values: { who: "me" } });
    expect(w.command("say")).toBe("echo me none");
  });

  test("a step's files go to that step alone", () => {
    const file = workflow(["name: a, command: [x], files: ['../data:in']", "name: b, command: [x]"], "files: [src]");
    const [{ spec, localFiles }] = read(file).documents;
    const bundle = { blob: "hash" };
    const { uploads, workflow: result } = localFiles.reduce((job, local) => withUpload(job, local, bundle), spec);
    expect([uploads, result.templates.a.run.uploads, result.templates.b.run.uploads]).toEqual([
      [{ ...bundle, path: "src" }],
      [{ ...bundle, path: "in" }],
      undefined,
    ]);
  });

  test.each<[string, object]>([
    ["'@daily'", { cron: ["@daily"] }],
    [
      "{cron: [0 9 * * mon], time_zone: Asia/Tokyo, overlap: replace, catch_up: 1h}",
      { cron: ["0 9 * * mon"], timeZone: "Asia/Tokyo", overlap: "replace", catchUpMs: 3_600_000 },
    ],
    ["{cron: '@hourly', catch_up: false}", { cron: ["@hourly"], catchUpMs: 0 }],
  ])("schedule: %s", (text, schedule) => {
    expect(specOf(workflow(["name: a, command: [x]"], `schedule: ${text}`)).schedule).toEqual(schedule);
  });
});

describe("values stay text", () => {
  const TEXT = `a  b'; echo "$(echo ran)" \`echo ran\` * \\ $HOME {{workflow.name}} \${{ item }}\nEOF\n# end`;
  const start = (line: string, v: string, shell = "bash") =>
    played(workflow([`name: a, shell: ${shell}, commands: [${JSON.stringify(line)}]`], "params: {v: }"), {
      params: { v },
    });
  const output = (w, name = "a") => {
    const { commands, env } = w.payload(name);
    return execFileSync(commands[0][0], commands[0].slice(1), {
      env: { PATH: process.env.PATH, ...env },
      stdio: ["ignore", "pipe", "pipe"],
    }).toString();
  };

  test.each([
    ["printf '<%s>' V", "<V>"],
    ['printf %s "<V>"', "<V>"],
    ["printf %s '<V>'", "<V>"],
    [`printf %s "it's $(printf '<%s>' V)"`, "it's <V>"],
    ["printf %s \"`printf '<%s>' V`\"", "<V>"],
    [`printf %s '{"k":V}'`, '{"k":V}'],
    ["printf %s -lt V -ne x", "-ltV-nex"],
    ["# it's V\nprintf %s V", "V"],
    ["(printf %s $((1 << 2)) V)", "4V"],
    [`cat <<EOF\n"it's" V $(printf '<%s>' V)\nEOF\nprintf %s V`, `"it's" V <V>\nV`],
  ])("in %j", (line, expected) => {
    for (const shell of ["sh", "bash"]) {
      const w = start(line.replaceAll("V", "${{ params.v }}"), TEXT, shell);
      expect(output(w)).toBe(expected.replaceAll("V", () => TEXT));
    }
  });

  test.each([
    "echo $((V + 1))",
    'echo $((("V") + 1))',
    "echo $[V + 1]",
    "cat <<EOF\n$((V + 1))\nEOF",
    "[[ V -eq 1 ]] && echo 2",
    '[[ 1 -le "V" ]] && echo 2',
    "let n=V+1; echo $n",
    "a=(1 2); echo ${a[V]}",
    "a[V]=2; echo ${a[1]}",
    "s=12; echo ${s:V}",
  ])("%j takes only a number", (text) => {
    const line = text.replace("V", "${{ params.v }}");
    expect(output(start(line, "1"))).toBe("2\n");
    const refused = start(line, "x[$(echo ran)]");
    expect(refused.job.state).toBe("failed");
    expect(refused.steps()[1].message).toContain("expected a whole number");
  });

  test("as an item, a result and an output", () => {
    const values = "${{ item }} ${{ steps.a.result }} ${{ steps.a.outputs.o }}";
    const b = `name: b, needs: a, for_each: '[steps.a.result]', commands: ['printf %s ${values}']`;
    const w = played(workflow(["name: a, command: [x], outputs: {o: o}", b]));
    w.end("a", 0, { result: TEXT, values: { o: TEXT } });
    expect(output(w, w.running()[0])).toBe(TEXT.repeat(3));
  });
});

test.each<[string[], string, string?]>([
  [["name: a, needs: b, wait: 1", "name: b, needs: a, wait: 1"], ":3: step a: it depends on itself: a needs b needs a"],
  [["name: a, wait: 1", "name: b, needs: c, wait: 1"], ":4: step b: it depends on c, but there is no such step"],
  [["name: a, wait: 1", "name: a, wait: 2"], ":4: step a: another step has that name"],
  [["name: a, command: [x, '${{ params.p }}']"], ":3: step a: .*the workflow has no parameter p"],
  [["name: a, command: [x, '${{ item }}']"], ":3: step a: .*there is no loop here"],
  [["name: a, command: [x]", "name: b, command: [x, '${{ steps.a.result }}']"], ":4: step b: .*a may not have ended"],
  [["name: a, command: [x]", "name: b, needs: a, command: [x], inputs: {f: a.o}"], ":4: step b: .*no output file o"],
  [["name: a, when: 1 +, wait: 1"], ":3: step a: when: "],
  [["name: a, when: launch(1), wait: 1"], ":3: step a: when: .*there is no function launch"],
  [["name: a, when: params.n == 3, wait: 1"], ":3: step a: when: params.n is text", "params: {n: 3}"],
  [["name: a, commands: ['echo ${{ item']"], ":3: step a: commands: .* is never closed"],
  [["name: a, command: [sh, -c, 'echo ${{ 1 }}']"], ":3: step a: command: a shell would read the value as code"],
  [["name: a, command: [nice, bash, -e, -c, -o, pipefail, '${{ 1 }}']"], "a shell would read the value as code"],
  [["name: a, entrypoint: sh -c, commands: ['echo ${{ 1 }}']"], "a shell would read the value as code"],
  [["name: a, items: [x], commands: ['echo {}']"], "a shell would read the item as code"],
  [["name: a, commands: ['echo \\${{ 1 }}']"], "a backslash before a value"],
  [[`name: a, commands: ["cat <<'E'\\n\${{ 1 }}\\nE"]`], "a here-document with a quoted word"],
  [["name: a, command: [x], queue: '${{ 1 }}'"], ":3: step a: queue: a value can stand only in"],
  [["name: a, wait: 1, command: [x]"], ":3: step a: command: a step that waits runs nothing"],
  [["name: a, comand: [x]"], ':3: step a: unknown field "comand"; the nearest known one is "command"'],
  [["name: a b, wait: 1"], ":3: name: a step's name is letters"],
  [["name: a, wait: 1"], ":4: the parameter p has no value; give --param p=VALUE", "params: {p: }"],
  [["name: a, wait: 1"], ":4: schedule: ", "schedule: 61 * * * *"],
  [["name: a, wait: 1"], ":4: .*Mars/Base", "schedule: {cron: '@daily', time_zone: Mars/Base}"],
])("%j is refused: %s", (steps, message, rest = "") => {
  expect(refusal(workflow(steps, rest))).toMatch(new RegExp(`^f.yml.*${message}`));
});

test("--param must name a parameter", () => {
  const file = workflow(["name: a, wait: 1"], "params: {size: 1}");
  expect(refusal(file, { params: { sise: "2" } })).toContain('no such parameter; the nearest known one is "size"');
});
