import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { needs } from "../support/needs.ts";
import { expectClearError, reaches, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { credentials, jsonOf, shell, stdoutOf, useCluster } from "./shared.ts";

const cluster = useCluster({ agents: { n1: { cpus: 8 } } });
const { sandbox } = cluster;
const sorted = (text: string) => text.trimEnd().split("\n").sort();
const waitFor = (file: string) => `until [ -e ${sandbox.path(file)} ]; do sleep 0.05; done`;

async function started(name: string, script: string) {
  const running = cluster.launch(["run", "--name", name, "--stop-grace", "1h", "--", "sh", "-c", script]);
  await until(() => running.seen.stdout.includes("started"));
  return running;
}

test("run keeps the two streams apart and exits with the task's code", async () => {
  const outcome = await cluster.berth("run", "--", "sh", "-c", "printf out; printf err >&2; exit 42");
  expect(outcome).toEqual({ code: 42, stdout: "out", stderr: "err" });
});

test("a program that cannot start, and a time limit, are explained", async () => {
  expectClearError(await cluster.berth("run", "no-such-program"), 127, /failed.*no-such-program/);
  expectClearError(await cluster.berth("run", "--time", "100ms", "sleep", "600"), 143, /failed.*timeout/);
});

test("a task gets the submitter's directory and environment, without any token", async () => {
  const env = { MINE: "a b", BERTH_OTHER: "x", COPY: cluster.adminToken };
  const script = 'echo "$PWD|$MINE|$BERTH_OTHER$BERTH_TOKEN$COPY|$SET"';
  const run = (...flags: string[]) => stdoutOf(cluster.launch(["run", ...flags, "sh", "-c", script], { env }).done);
  expect(await run("--env", "SET=c=d")).toBe(`${sandbox.dir}|a b||c=d\n`);
  expect(await run("--clean-env", "--cwd", "home")).toBe(`${sandbox.path("home")}|||\n`);
  const scratch = await run("--scratch", "--output", "kept-%a.txt");
  expect(scratch).not.toContain(`${sandbox.dir}|`);
  expect(readFileSync(sandbox.path("kept-0.txt"), "utf8")).toBe(scratch);
});

test("lines from standard input reach their tasks as they are", async () => {
  const input = "a  b\r\n\r\n$(echo no); 'c'\n";
  const stdout = await stdoutOf(cluster.launch(["run", "--each-line", "-", "printf", "<%s>", "{}"], { input }).done);
  expect(sorted(stdout)).toEqual(["[1] <a  b>", "[2] <$(echo no); 'c'>"]);
});

test("an array ends by naming its failed tasks, which can be read and retried", async () => {
  const list = sandbox.write("list", "good\nbad\x1b[2J\ngood\n");
  const script = 'echo "task $BERTH_TASK_INDEX"; [ "$BERTH_ITEM" = good ] || [ -e mended ]';
  const run = await cluster.berth("run", "--name", "mixed", "--each-line", list, "--", "sh", "-c", script);
  const { id } = await cluster.admin.job("mixed");
  expect(run.code).toBe(1);
  expect(run.stderr).toContain("task 2 (bad\\u001b[2J) failed: exit code 1");
  expect(run.stderr).toContain(`berth logs ${id} --task 2`);
  expect(await stdoutOf(cluster.berth("logs", "mixed", "--task", "2"))).toBe("task 2\n");
  expect(await jsonOf(cluster.berth("logs", "mixed", "--task", "3", "--json"))).toMatchObject([{ text: "task 3\n" }]);
  expect(await stdoutOf(cluster.berth("tasks", "mixed", "--state", "failed"))).toMatch(/2 +failed +n1 +1 .*bad\\u001b/);
  expect(await stdoutOf(cluster.berth("show", "mixed"))).toMatch(/tasks +3: 2 succeeded, 1 failed/);

  sandbox.write("mended", "");
  expect(await stdoutOf(cluster.berth("retry", "mixed"))).toContain("1 task will run again");
  expect(await stdoutOf(cluster.berth("wait", "mixed"))).toMatch(/\(mixed\) succeeded/);
});

test("flags override a file", async () => {
  const file = sandbox.write("job.yaml", "type: task\nname: filed\nenv: {A: a, B: b}\ncommands: [echo $A$B]\n");
  const run = await cluster.berth("run", "-f", file, "--name", "flagged", "--env", "B=c", "--cpus", "2", "--json");
  expect(run.stderr).toBe("ac\n");
  expect(JSON.parse(run.stdout)).toMatchObject({ name: "flagged", state: "succeeded", resources: { cpus: 2 } });
});

test("run says why it waits, and Ctrl-C cancels", async () => {
  const running = cluster.launch(["run", "--name", "huge", "--cpus", "999", "true"]);
  await until(() => /warning: .*\n.*is waiting: /s.test(running.seen.stderr));
  expect(await stdoutOf(cluster.berth("why", "huge"))).toContain("999");
  running.child.kill("SIGINT");
  expect((await running.done).code).toBe(130);
  expect((await cluster.admin.job("huge")).state).toBe("cancelled");
});

test("after Ctrl-C run shows the task's last words; a second one leaves at once", async () => {
  const running = await started("slow", `trap 'echo stopping' TERM; echo started; ${waitFor("slow-may-end")}`);
  running.child.kill("SIGINT");
  await until(() => running.seen.stdout.includes("stopping"));
  running.child.kill("SIGINT");
  expect((await running.done).code).toBe(130);
  expect((await cluster.admin.job("slow")).state).toBe("stopping");
  sandbox.write("slow-may-end", "");
  await reaches(cluster.admin, "slow", "cancelled");
});

test("a hang-up detaches, and a follower outlives the server without repeating a line", async () => {
  const running = await started("detached", `echo started; ${waitFor("go-on")}; echo finished`);
  running.child.kill("SIGHUP");
  expect((await running.done).code).toBe(129);
  const follower = cluster.launch(["logs", "-f", "detached"]);
  await until(() => follower.seen.stdout);
  await cluster.server.restart();
  sandbox.write("go-on", "");
  expect(await stdoutOf(follower.done)).toBe("started\nfinished\n");
});

test("wait times out, refuses an unknown job at once, and fails with a job that was cancelled", async () => {
  const id = (await stdoutOf(cluster.berth("submit", "--name", "later", "--start", "+1h", "true"))).replace(/\n$/, "");
  await stdoutOf(cluster.berth("submit", "--name", "next", "--after", "later", "true"));
  expectClearError(await cluster.berth("wait", id, "--timeout", "100ms"), 124, /timed out/);
  expectClearError(await cluster.berth("wait", id, "99999"), 1, /99999/);
  expectClearError(await cluster.berth("cancel", "99999"), 1, /99999/);
  expect(await jsonOf(cluster.berth("suspend", id, "--json"))).toMatchObject({ state: "suspended" });
  expect(await jsonOf(cluster.berth("resume", id, "--json"))).toMatchObject({ state: "pending" });
  await stdoutOf(cluster.berth("cancel", "later"));
  expect((await cluster.berth("wait", "next")).code).toBe(1);
});

test("a selection cancels a user's own jobs alone", async () => {
  const ann = await cluster.addUser("ann");
  const spec = { command: ["true"], cpus: 999, array: "1-3" };
  const [hers, other] = [await submit(ann, spec), await submit(cluster.admin, spec)];
  const asAnn = cluster.launch(["cancel", "--state", "pending", "--json"], { env: { BERTH_TOKEN: ann.token } });
  expect(await jsonOf(asAnn.done)).toMatchObject([{ id: hers, state: "cancelled" }]);
  await stdoutOf(cluster.berth("cancel", String(other), "--task", "1-2"));
  const pending = await jsonOf(cluster.berth("ps", "--state", "pending", "--json"));
  expect(pending).toMatchObject([{ id: other, counts: { pending: 1, cancelled: 2 } }]);
});

test("lists go past a page, long output arrives whole, and a closed pipe is quiet", async () => {
  const id = await submit(cluster.admin, { command: ["true"], cpus: 999, array: "1-2500" });
  expect(await jsonOf(cluster.berth("tasks", String(id), "--json"))).toHaveLength(2500);
  const script = `set -o pipefail; $BERTH run seq 300000 | cmp - <(seq 300000) && $BERTH logs seq | head -n 1`;
  expect(await shell(sandbox, script, credentials(cluster))).toEqual({ code: 0, stdout: "1\n", stderr: "" });
});

describe.runIf(needs("script", "apt-get install bsdutils"))("on a terminal", () => {
  const onTerminal = (command: string, env = {}) =>
    stdoutOf(
      shell(sandbox, `script -qec "stty cols 100; $BERTH ${command}" /dev/null`, { ...credentials(cluster), ...env }),
    );

  test("an array has a bar with rate and time left, which output does not run into", async () => {
    sandbox.write("step.sh", `if [ $1 = 3 ]; then ${waitFor("seen")}; else sleep 0.3; fi; echo step $1`);
    const run = `script -qefc "stty cols 100; $BERTH run --array 1-3 --max-parallel 1 sh step.sh {}" screen`;
    const screen = stdoutOf(shell(sandbox, run, { ...credentials(cluster), NO_COLOR: "1" }));
    await until(() => /█+░+ {2}2\/3 {2}[\d.]+\/(s|min) {2}\w+ left/.test(readFileSync(sandbox.path("screen"), "utf8")));
    sandbox.write("seen", "");
    for (const step of [1, 2, 3]) expect(await screen).toContain(`\r\x1b[K[${step}] step ${step}\r\n`);
  });

  test("tables are coloured, unless NO_COLOR is set", async () => {
    expect(await onTerminal("nodes")).toContain("\x1b[32mready");
    expect(await onTerminal("nodes", { NO_COLOR: "1" })).not.toContain("\x1b");
  });
});
