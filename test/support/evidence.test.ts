import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Evidence, peak } from "./evidence.ts";

/** The cluster tests trust this evidence, so it is shown here to reveal the faults that they look for. */
function setUp() {
  const dir = mkdtempSync(join(tmpdir(), "berth-evidence-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const evidence = new Evidence(join(dir, "evidence"));
  const task = { BERTH_JOB_ID: "1", BERTH_TASK_INDEX: "0", BERTH_ATTEMPT_ID: "1", BERTH_NODE: "n1", BERTH_CPUS: "2" };
  const start = (script: string) => {
    const [program, ...args] = evidence.command(script);
    const child = spawn(program!, args, { env: { PATH: process.env.PATH, ...task }, stdio: "ignore" });
    onTestFinished(() => void child.kill("SIGKILL"));
    return { child, exitCode: once(child, "exit").then(([code]) => code) };
  };
  return { evidence, start };
}

test("an attempt that starts twice shows as two runs, and their overlap as a peak", async () => {
  const { evidence, start } = setUp();
  const twins = [start("wait_for both"), start("wait_for both; exit 3")];
  await evidence.started(1, 2);
  evidence.open("both");
  expect(await Promise.all(twins.map((twin) => twin.exitCode))).toEqual([0, 3]);
  await start("").exitCode;

  expect(evidence.runs()).toHaveLength(3);
  expect(peak(evidence.runs())).toBe(4);
  expect(peak(evidence.runs().slice(1))).toBe(2);
});

test("a task can tell whether another is gone, and one that a signal ends records no end", async () => {
  const { evidence, start } = setUp();
  const victim = start("wait_for ever");
  const [{ pid }] = await evidence.started(1);
  expect(await start(`gone ${pid}`).exitCode).toBe(1);

  victim.child.kill("SIGTERM");
  await victim.exitCode;

  expect(await start(`gone ${pid}`).exitCode).toBe(0);
  expect(evidence.runs().map((run) => run.endMs === null)).toEqual([true, false, false]);
});
