import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { expect } from "vitest";
import { IncompleteError } from "../../src/client/index.ts";
import type { TestCluster } from "../support/cluster.ts";
import { attemptsOf, expectClearError, outcome, story, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { bash, scratchDirectories } from "./support.ts";

const ONE_NODE = { agents: { n1: {} } };
const LOCKED = "mkdir out; echo small > out/metrics; echo big > out/model; chmod 0 out/model; echo other > other";

/** Root reads anything, so under root the task gets another account. */
const ordinary = (c: TestCluster) => c.addUser("ada", process.getuid!() === 0 ? { unixUser: "nobody" } : {});
const read = (c: TestCluster, path: string) => readFileSync(c.sandbox.path(path), "utf8");

story("what cannot be read stays on its node, the rest comes back, and nothing runs twice", ONE_NODE, async (c) => {
  const ada = await ordinary(c);
  const as = (line: string) => bash(c, line, { BERTH_TOKEN: ada.token }).done;
  const run = await as(`berth run --retries 2 --scratch --download out --download other -- sh -c '${LOCKED}'`);
  expectClearError(run, 125, /"out" could not be kept whole, and stays on node n1 at .*"model" cannot be read/);
  expect([read(c, "out/metrics"), read(c, "other")]).toEqual(["small\n", "other\n"]);
  expect(await attemptsOf(ada, 1)).toMatchObject([{ state: "failed", reason: "incomplete", exitCode: 0 }]);
  expect((await as("berth show 1")).stdout).toMatch(/Missing from its results:\n.*"out" could not be kept whole/);
  const stranger = await (await c.addUser("bob")).job(1);
  expect(JSON.stringify(stranger)).not.toContain("model");

  await c.agent("n1").killNode();
  await Promise.all([c.server.restart(), c.agent("n1").start()]);
  await until(async () => (await c.node("n1"))?.state === "ready");
  const [task] = await ada.files(1);
  const { path } = task!.missing[0]!;
  expectClearError(await as("berth files 1"), 125, new RegExp(path!));
  await expect(ada.download(1, task!, "out", { to: c.sandbox.path("early") })).rejects.toThrow(IncompleteError);

  chmodSync(`${path}/model`, 0o600);
  expect(await as("berth files 1 --to late")).toMatchObject({ code: 0, stderr: "" });
  expect([read(c, "late/out/model"), read(c, "late/out/metrics")]).toEqual(["big\n", "small\n"]);
  await until(() => scratchDirectories(c).length === 0);
  expect((await ada.job(1)).missing).toEqual([]);
});

story("a result beyond the limit stays, less its small files, until it is discarded", ONE_NODE, async (c) => {
  const script = "mkdir out; truncate -s 5T out/model; echo small > out/metrics";
  const run = await c.berth("run", "--scratch", "--download", "out", "--", "sh", "-c", script);
  expectClearError(run, 125, /stays on node n1 at .*larger than the limit of 4 ?TiB/);
  expect([read(c, "out/metrics"), existsSync(c.sandbox.path("out/model"))]).toEqual(["small\n", false]);
  expect(scratchDirectories(c)).toHaveLength(1);
  expect((await c.berth("files", "1", "--discard")).code).toBe(0);
  await until(() => scratchDirectories(c).length === 0);
  expectClearError(await c.berth("files", "1", "--to", "."), 125, /"out" was lost: admin discarded it/);
});

story("what was left is never fetched once someone has changed or removed it", ONE_NODE, async (c) => {
  const ada = await ordinary(c);
  const id = await submit(ada, { command: ["sh", "-c", LOCKED], downloads: [{ path: "out" }] });
  await outcome(ada, id);
  const [task] = await ada.files(id);
  const { path } = task!.missing[0]!;
  const fetch = () => ada.download(id, task!, "out", { to: c.sandbox.path("back") });
  chmodSync(`${path}/model`, 0o666);
  writeFileSync(`${path}/model`, "another's");
  await expect(fetch()).rejects.toThrow(/it was changed after its task had ended/);
  rmSync(path!, { recursive: true });
  await expect(fetch()).rejects.toThrow(/was lost: it is no longer on the node/);
  expect(existsSync(c.sandbox.path("back/out/model"))).toBe(false);
});

story("a file that is swapped for an older one is not taken for the task's", ONE_NODE, async (c) => {
  const ada = await ordinary(c);
  const cwd = c.sandbox.path("shared");
  mkdirSync(cwd);
  chmodSync(cwd, 0o777);
  writeFileSync(`${cwd}/older`, "old\n");
  utimesSync(`${cwd}/older`, 1, 1);
  const id = await submit(ada, { command: ["sh", "-c", LOCKED], cwd, downloads: [{ path: "out" }] });
  await outcome(ada, id);
  renameSync(`${cwd}/older`, `${cwd}/out/model`);
  const [task] = await ada.files(id);
  await expect(ada.download(id, task!, "out", { to: c.sandbox.path("back") })).rejects.toThrow(
    /was lost: it was changed after its task had ended, so only its untouched files are stored/,
  );
  expect(readdirSync(c.sandbox.path("back/out"))).toEqual(["metrics"]);
});

story("tasks that share a directory do not spoil one another's downloads", ONE_NODE, async (c) => {
  const busy =
    "mkdir -p out; touch out/ready; while :; do echo x >> out/log; echo y > out/new; mv out/new out/last; done";
  await submit(c.admin, { command: ["sh", "-c", busy], cwd: c.sandbox.dir });
  await until(() => existsSync(c.sandbox.path("out/ready")));
  const script = "head -c 3000000 /dev/urandom > out/a$BERTH_TASK_INDEX";
  const spec = { command: ["sh", "-c", script], array: "1-3", cwd: c.sandbox.dir, downloads: [{ path: "out" }] };
  const id = await submit(c.admin, spec);
  expect(await outcome(c.admin, id)).toBe("succeeded");
  expect((await c.berth("files", `${id}`, "--to", "back")).code).toBe(0);
  expect(read(c, "back/3/out/a3") === read(c, "out/a3")).toBe(true);
  expect(read(c, "back/3/out/log")).toMatch(/^x\n/);
});

story(
  "a launcher that dies under a task keeps its scratch files, and says where the others are",
  ONE_NODE,
  async (c) => {
    const elsewhere = c.sandbox.path("elsewhere");
    const command = ["sh", "-c", `echo saved > checkpoint; touch ${elsewhere}; sleep 600`];
    const downloads = [{ path: "checkpoint" }, { path: "never" }, { path: elsewhere }];
    const id = await submit(c.admin, { command, atMostOnce: true, downloads });
    await until(() => existsSync(elsewhere));
    await c.agent("n1").killLauncher();
    expect(await outcome(c.admin, id)).toBe("failed");
    expectClearError(await c.berth("files", `${id}`, "--to", "back"), 125, /whatever it had written is at .*elsewhere/);
    expect([readdirSync(c.sandbox.path("back")), read(c, "back/checkpoint")]).toEqual([["checkpoint"], "saved\n"]);
    await until(() => scratchDirectories(c).length === 0);
  },
);

story("downloads that would land in one place are refused, and absent ones are told of", ONE_NODE, async (c) => {
  const clash = await c.berth("run", "--download", "../x", "--download", "x", "--", "true");
  expectClearError(clash, 2, /"..\/x" and "x" would both come back as "x"/);
  const some = await c.berth("run", "--scratch", "--array", "1-3", "--download", "o{}", "--", "touch", "o2");
  expect(some).toMatchObject({ code: 0, stderr: expect.stringContaining("2 tasks of job 1 did not leave all") });
});

story("tasks that take turns with one shared file each bring back their own", ONE_NODE, async (c) => {
  const script = "yes $BERTH_TASK_INDEX | head -c 6000000 > shared";
  const spec = { command: ["sh", "-c", script], array: "1-3", cpus: 2, cwd: c.sandbox.dir };
  const id = await submit(c.admin, { ...spec, downloads: [{ path: "shared" }] });
  expect(await outcome(c.admin, id)).toBe("succeeded");
  expect((await c.berth("files", `${id}`, "--to", "back")).code).toBe(0);
  for (const index of [1, 2, 3]) expect(read(c, `back/${index}/shared`) === `${index}\n`.repeat(3e6)).toBe(true);
});
