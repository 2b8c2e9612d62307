import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { useCluster } from "../cli/shared.ts";
import { tempDir } from "../store/harness.ts";
import { attemptsOf } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { specOf } from "./read.ts";

const FAILS = "sh -c 'exit 7'";

function runIn(shell: string, commands: string[]) {
  const [program, ...args] = specOf(stringify({ type: "task", shell, commands })).command;
  return spawnSync(program, args, { cwd: tempDir(), encoding: "utf8" });
}

describe.for(["bash", "sh"])("the entries of commands, in %s,", (shell) => {
  const run = (commands: string[]) => runIn(shell, commands);

  test.for([
    "echo ran",
    "rm x || true",
    "true; echo ran",
    "echo ran &",
    "true & echo ran",
    "echo ran # why",
    "true\necho ran",
    "cat <<END\nran\nEND",
    "! echo ran",
  ])("end at a failure before %j", (next) => {
    expect(run([FAILS, next, "echo published"])).toMatchObject({ status: 7, stdout: "" });
    expect(run([FAILS, next])).toMatchObject({ status: 7, stdout: "" });
  });

  test.for([
    `${FAILS};`,
    `${FAILS} # why`,
    `${FAILS}\n# why`,
    `true; ${FAILS}`,
    `true & ${FAILS}`,
    `false || ${FAILS}`,
    `${FAILS} && true`,
    "sh <<END\nexit 7\nEND",
    "exit 7",
    `set -e\n${FAILS}\necho ran`,
  ])("end when %j fails", (entry) => {
    expect(run(["true", entry, "true; echo published"])).toMatchObject({ status: 7, stdout: "" });
    expect(run(["true", entry, "echo published"])).toMatchObject({ status: 7, stdout: "" });
  });

  test.for([
    ["echo it's", "echo it's"],
    ['echo "a', 'echo b"'],
    ["echo $(echo a", "echo b)"],
    ["echo a |", "cat"],
    ["if false; then true", "true; fi"],
  ])("are each parsed alone: %j, %j", (entries) => {
    const { status, stdout, stderr } = run([...entries, "echo published"]);
    expect([status === 0, stdout]).toEqual([false, ""]);
    expect(stderr).toMatch(/syntax error|unexpected/i);
  });

  test.for([
    ["true", `cp model.bin \${OUT.dir}/model.bin`],
    ["true", "echo month $(( 08 + 1 ))"],
    ["true", "echo {} $(( 08 + 1 ))"],
    ["readonly A=1", "A=2"],
    ["printf 'false\\necho on' > s.sh", "set -e", ". ./s.sh"],
  ])("end at an error of the shell's, whatever follows: %j, %j", (entries) => {
    for (const rest of [["echo published"], ["rm x || true", "echo published"]]) {
      const { status, stdout } = run([...entries, ...rest]);
      expect([status === 0, stdout]).toEqual([false, ""]);
    }
  });

  test("are all that set -x shows", () => {
    expect(run(["set -x", "true", "echo a"]).stderr).toBe("+ true\n+ echo a\n");
  });

  test("share one shell", () => {
    const { status, stdout } = run([
      "mkdir sub; cd sub # there",
      "export A='it'\\''s'; B=plain",
      "cat > lib <<'END'\nC=sourced\nEND",
      ". ./lib || exit 9",
      'show() { echo "$A $B $C $(basename "$PWD")"; }',
      "trap 'echo last' EXIT;",
      "echo behind &",
      "wait $!",
      "false || show",
      "exit 0;",
      "echo never",
    ]);
    expect([status, stdout]).toEqual([0, "behind\nit's plain sourced sub\nlast\n"]);
  });
});

test("in bash, an entry that fails runs the trap for ERR", () => {
  const outcome = runIn("bash", ["trap 'echo trapped' ERR", FAILS, "echo published"]);
  expect(outcome).toMatchObject({ status: 7, stdout: "trapped\n" });
});

test("bash becomes the last entry's program, and keeps $_ between entries", () => {
  const { pid, stdout } = runIn("bash", ["true word", "echo $_", "sh -c 'echo $$$$'"]);
  expect(stdout).toBe(`word\n${pid}\n`);
});

describe.concurrent("the first entry that fails ends", () => {
  const cluster = useCluster({ agents: { n1: { cpus: 4 } } });
  const commands = ["echo began", FAILS, "rm x || true", "echo published"];
  const apply = (name: string, fields: object, command = "run") =>
    cluster.berth(command, "-f", cluster.sandbox.write(`${name}.yaml`, stringify({ name, ...fields })));

  test("a task", async () => {
    expect(await apply("task", { type: "task", commands })).toMatchObject({ code: 7, stdout: "began\n" });
  });

  test("a task of a grid, whose values may have quotes", async () => {
    const grid = {
      type: "task",
      each: { word: ["it's"] },
      commands: [`true; echo "{word}"; ${FAILS}`, "true; echo no"],
    };
    expect(await apply("grid", grid)).toMatchObject({ code: 7, stdout: "it's\n" });
  });

  test("a workflow's step", async () => {
    const outcome = await apply("flow", { type: "workflow", steps: [{ name: "only", commands }] });
    expect(outcome).toMatchObject({ stdout: "[only] began\n", stderr: expect.stringContaining("failed") });
  });

  test("a service's replica", async () => {
    expect(await apply("site", { type: "service", port: 8000, commands }, "apply")).toMatchObject({ code: 0 });
    const ended = await until(async () => (await attemptsOf(cluster.admin, "site")).find(({ endedAt }) => endedAt));
    await cluster.berth("cancel", "site");
    expect(ended.exitCode).toBe(7);
  });
});
