import { execSync } from "node:child_process";
import { closeSync, openSync, readFileSync, truncateSync, writeFileSync, writeSync } from "node:fs";
import { describe, expect } from "vitest";
import { sha256 } from "../../src/platform/hash.ts";
import { needsRoot } from "../support/needs.ts";
import { attemptsOf, expectClearError, outcome, story, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { bash, lines, PATIENT, smallDisk } from "./support.ts";

const ONE_NODE = { agents: { n1: {} } };
const GIB = 2 ** 30;

/** 1.1 GiB in which a byte out of place shows. */
const LONG = "seq 130000000";

const keptBytes = (directory: string) => Number.parseInt(execSync(`du -sb '${directory}'`, { encoding: "utf8" }), 10);

story(
  "a reader that starts late gets every byte, through a restart, and a later one is told",
  ONE_NODE,
  async (c) => {
    const run = bash(c, `berth run -- ${LONG} | { until [ -e go ]; do sleep 0.1; done; cmp - <(${LONG}); }`);
    await until(() => keptBytes(`${c.agent("n1").dataDir}/output`) >= GIB, { timeoutMs: 200_000 });
    await c.server.restart();
    expect((await c.admin.job(1)).state).toBe("running");
    writeFileSync(c.sandbox.path("go"), "");
    expect(await run.done).toMatchObject({ code: 0, stdout: "" });

    const { state, missing } = await c.admin.job(1);
    expect([state, missing]).toMatchObject(["succeeded", [{ part: "stdout", state: "dropped" }]]);
    const later = await bash(c, "berth logs 1 | tail -n 1").done;
    expectClearError(later, 125, /of stdout, after its first 268435456 bytes, was not kept: an attempt keeps 1 ?GiB/);
    expect(later.stdout).toBe("130000000\n");
  },
  PATIENT,
);

story("a task that nobody reads goes on, and its running log says what was dropped", ONE_NODE, async (c) => {
  const script = "head -c 1126M /dev/zero; echo; echo last; touch written; sleep 600";
  const id = await submit(c.admin, { command: ["sh", "-c", script], cwd: c.sandbox.dir });
  await until(() => readFileSync(c.sandbox.path("written")), { timeoutMs: 200_000 });
  const soFar = await bash(c, `berth logs ${id} | tail -c 5`).done;
  expectClearError(soFar, 125, /of stdout, after its first 268435456 bytes, was not kept/);
  expect(soFar.stdout).toBe("last\n");
});

story("`logs` names a damaged or shortened blob, and gives no wrong byte of it", ONE_NODE, async (c) => {
  expect((await c.berth("run", "--", "seq", "100000")).stdout).toBe(lines(100_000));
  const hash = sha256(lines(100_000));
  const blob = `${c.server.dataDir}/blobs/${hash.slice(0, 2)}/${hash}`;
  const zero = () => {
    const fd = openSync(blob, "r+");
    writeSync(fd, Buffer.alloc(4096), 0, 4096, 8192);
    closeSync(fd);
  };
  for (const damage of [zero, () => truncateSync(blob, 4096), () => execSync(`rm '${blob}'`)]) {
    damage();
    const logs = await c.berth("logs", "1");
    expectClearError(logs, 125, /task 0: stdout (cannot be read whole: .*damaged|is not in the blob store)/);
    expect([logs.stdout, (await c.berth("logs", "1", "--json")).code]).toEqual(["", 125]);
  }
});

describe.runIf(needsRoot("to mount small disks"))("a full disk", () => {
  story("of the node leaves gaps that are told, and no note among the data", {}, async (c) => {
    smallDisk(c, "nodes/n1", "8m");
    await c.addAgent("n1");
    const run = await bash(c, "berth run -- seq 3000000 > f").done;
    expectClearError(run, 125, /of stdout, after its first \d+ bytes, was not kept: .*no space left on device/);
    const kept = readFileSync(c.sandbox.path("f"), "utf8");
    expect([kept.length > 4e6, lines(3_000_000).startsWith(kept)]).toEqual([true, true]);
    expect((await c.berth("show", "1")).stdout).toMatch(/Missing from its results:\n.*no space left on device/);
    const logs = await c.berth("logs", "1");
    expect([logs.code, logs.stdout === kept]).toEqual([125, true]);
  });

  story("of the node keeps no download from coming back", {}, async (c) => {
    const disk = smallDisk(c, "nodes/n1", "8m");
    await c.addAgent("n1");
    const script = `seq 100000 > out; cat /dev/zero > ${disk.path}/filler 2>/dev/null; true`;
    expect(await c.berth("run", "--scratch", "--download", "out", "--", "sh", "-c", script)).toMatchObject({ code: 0 });
    expect(readFileSync(c.sandbox.path("out"), "utf8")).toBe(lines(100_000));
  });

  story("under --output fails the task, once, and its output is still to be had", ONE_NODE, async (c) => {
    const { path } = smallDisk(c, "small", "64k");
    const run = await c.berth("run", "--retries", "2", "--output", `${path}/f`, "--", "seq", "100000");
    expectClearError(run, 125, /the output file ".*\/f" is incomplete: no space left on device/);
    expect([run.stdout === lines(100_000), await outcome(c.admin, 1)]).toEqual([true, "failed"]);
    expect(await attemptsOf(c.admin, 1)).toMatchObject([{ reason: "incomplete", exitCode: 0 }]);
  });
});
