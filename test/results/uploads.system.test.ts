import { existsSync, readFileSync, statSync } from "node:fs";
import { afterAll, beforeAll, describe, expect } from "vitest";
import type { TestCluster } from "../support/cluster.ts";
import { needs, needsRoot } from "../support/needs.ts";
import { processesOf } from "../support/pids.ts";
import { INSTALL_SEAWEEDFS, type S3Server, startS3 } from "../support/s3.ts";
import { type S3Proxy, startS3Proxy } from "../support/s3-proxy.ts";
import { attemptsOf, expectClearError, expectIdle, outcome, story, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { bash, lines, PATIENT, peakMemoryBytes, scratchDirectories, smallDisk } from "./support.ts";

const ONE_NODE = { agents: { n1: {} } };
const MIB = 2 ** 20;

/** More tasks than the node has CPUs meet a blob store that fails, and then one that works again. */
async function ridesOut(c: TestCluster, cause: RegExp, mend: () => unknown) {
  const array = await submit(c.admin, { command: ["seq", "10000{}"], array: "1-6" });
  const doomed = await submit(c.admin, { command: ["seq", "100009"] });
  const run = c.launch(["run", "--", "seq", "100008"]);
  await until(async () => (await c.admin.job(array)).uploading === 6 && cause.test(run.seen.stderr));
  await until(async () => (await c.admin.job(doomed)).uploading === 1);
  await expectIdle(c);
  expect(await c.berth("run", "--", "echo", "others go on")).toMatchObject({ code: 0, stdout: "others go on\n" });
  expect((await c.berth("why", `${array}`)).stdout).toMatch(cause);
  expect((await c.admin.job(array)).reason).toMatch(cause);
  const headers = { authorization: `Bearer ${readFileSync(`${c.server.dataDir}/metrics.token`, "utf8").trim()}` };
  const get = async (path: string) => (await fetch(`${c.server.url}${path}`, { headers })).text();
  expect(await get("/healthz")).toMatch(cause);
  await until(async () => /^berth_results_on_nodes\{state="uploading"\} 8$/m.test(await get("/metrics")));
  expect(c.server.log()).toMatch(cause);

  await c.admin.cancel(doomed);
  expect(await outcome(c.admin, doomed)).toBe("cancelled");
  expect(await c.berth("logs", `${doomed}`)).toMatchObject({ code: 0, stdout: lines(100_009) });

  await mend();
  expect(await run.done).toMatchObject({ code: 0, stdout: lines(100_008) });
  expect(await outcome(c.admin, array)).toBe("succeeded");
  await until(async () => (await c.admin.job(doomed)).missing.length === 0);
  await c.agent("n1").killNode();
  expect((await c.berth("logs", `${array}`, "--task", "6")).stdout).toBe(lines(100_006));
  expect((await c.berth("logs", `${doomed}`)).stdout).toBe(lines(100_009));
}

/** A file beyond what 32 bits count, with a small one beside it. `BERTH_TEST_REAL_BYTES=1` fills it with noise. */
async function bringsBackLarge(c: TestCluster) {
  const make = process.env.BERTH_TEST_REAL_BYTES
    ? "head -c 4100M /dev/urandom > out/model"
    : "truncate -s 4100M out/model; echo end >> out/model";
  const script = `mkdir out; ${make}; echo 0.1 > out/loss; cksum out/model`;
  const run = await bash(c, `berth run --retries 1 --scratch --download out -- sh -c '${script}' && cksum out/model`)
    .done;
  expect(run).toMatchObject({ code: 0, stderr: expect.stringMatching(/storing its results: .*\n.*fetching out: /s) });
  const [made, fetched] = run.stdout.split("\n");
  expect([fetched, statSync(c.sandbox.path("out/model")).size >= 4100 * MIB]).toEqual([made, true]);
  expect([readFileSync(c.sandbox.path("out/loss"), "utf8"), (await attemptsOf(c.admin, 1)).length]).toEqual([
    "0.1\n",
    1,
  ]);
  for (const pid of [c.server.pid, c.agent("n1").pid, c.agent("n1").launcherPid()])
    expect(peakMemoryBytes(pid)).toBeLessThan(600 * MIB);
  await until(() => scratchDirectories(c).length === 0);
}

story(
  "a result of more than 4 GiB comes back, in bounded memory and with progress",
  ONE_NODE,
  bringsBackLarge,
  PATIENT,
);

story(
  "a launcher that dies as it sees to the files neither loses them nor runs the task again",
  ONE_NODE,
  async (c) => {
    const script = "truncate -s 1G out; echo done >> runs";
    const id = await submit(c.admin, {
      command: ["sh", "-c", script],
      cwd: c.sandbox.dir,
      downloads: [{ path: "out" }],
    });
    await until(() => processesOf(c.agent("n1").dataDir).some(({ command }) => command.includes("--porter")));
    await c.agent("n1").killLauncher();
    expect(await outcome(c.admin, id)).toBe("succeeded");
    expect(readFileSync(c.sandbox.path("runs"), "utf8")).toBe("done\n");
    expect((await c.admin.files(id))[0]!.files.out!.bytes).toBeGreaterThan(1024 * MIB);
  },
);

story("what was left on a node goes when its job is pruned", { ...ONE_NODE, keep: "3s" }, async (c) => {
  const run = await c.berth("run", "--scratch", "--download", "out", "--", "truncate", "-s", "5T", "out");
  expectClearError(run, 125, /larger than the limit/);
  await until(() => scratchDirectories(c).length === 0);
  await expect(c.admin.job(1)).rejects.toThrow(/no job/);
});

describe.runIf(needsRoot("to mount small disks"))("a blob disk", () => {
  async function withBlobDisk(c: TestCluster, size: string) {
    const disk = smallDisk(c, "blobs", size);
    await c.server.stop();
    c.server.options.blobs = disk.path;
    await c.server.start();
    await c.addAgent("n1");
    return disk;
  }

  story("that is full keeps no capacity, is named, and is ridden out", {}, async (c) => {
    const disk = await withBlobDisk(c, "16m");
    disk.fill();
    await ridesOut(c, /the disk that holds .*blobs is full/, disk.empty);
  });

  story("without room for one result takes the others, and that one's small files", {}, async (c) => {
    const disk = await withBlobDisk(c, "16m");
    await bash(c, `head -c 10M /dev/urandom > ${disk.path}/filler`).done;
    const script = "mkdir out; head -c 8M /dev/urandom > out/model; echo 0.1 > out/loss";
    const id = await submit(c.admin, { command: ["sh", "-c", script], downloads: [{ path: "out" }] });
    await until(async () => (await c.admin.why(id)).upload?.problem);
    expect((await c.berth("run", "--", "seq", "100000")).code).toBe(0);
    expectClearError(await c.berth("files", `${id}`, "--to", "."), 125, /"out" waits on node n1 at .* is full/);
    expect([existsSync(c.sandbox.path("out/loss")), existsSync(c.sandbox.path("out/model"))]).toEqual([true, false]);
    disk.empty();
    expect((await c.berth("files", `${id}`, "--to", ".")).code).toBe(0);
    expect([statSync(c.sandbox.path("out/model")).size, await outcome(c.admin, id)]).toEqual([8 * MIB, "succeeded"]);
  });

  story("that could never hold a result does not keep its task waiting", {}, async (c) => {
    await withBlobDisk(c, "16m");
    const script = "mkdir out; head -c 32M /dev/urandom > out/model; echo 0.1 > out/loss";
    const run = await c.berth("run", "--scratch", "--download", "out", "--", "sh", "-c", script);
    expectClearError(run, 125, /stays on node n1 at .*larger than the disk/);
    expect(existsSync(c.sandbox.path("out/loss"))).toBe(true);
    const long = await bash(c, "berth run -- head -c 32M /dev/zero | wc -c").done;
    expectClearError(long, 125, /stdout could not be kept whole, and stays on node n1.*larger than the disk/);
    const later = await bash(c, "berth logs 2 | wc -c").done;
    expect([long.stdout, later.stdout, later.code]).toEqual([`${32 * MIB}\n`, `${32 * MIB}\n`, 0]);
  });
});

describe.runIf(needs("weed", INSTALL_SEAWEEDFS))("S3", () => {
  let s3: S3Server;
  let proxy: S3Proxy;
  beforeAll(async () => {
    s3 = await startS3();
    proxy = await startS3Proxy(s3);
  });
  afterAll(async () => {
    await proxy?.close();
    await s3?.stop();
  });

  const through = (env: () => Record<string, string>) => async () => ({ ...ONE_NODE, blobs: s3.bucket, env: env() });

  story(
    "whose keys have expired keeps no capacity, is named, and is ridden out",
    through(() => proxy.env),
    async (c) => {
      proxy.expire();
      await ridesOut(c, /ExpiredToken/, proxy.mend);
    },
  );

  story(
    "takes a result of more than 4 GiB",
    through(() => s3.env),
    bringsBackLarge,
    PATIENT,
  );
});
