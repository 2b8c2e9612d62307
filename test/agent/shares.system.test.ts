import { existsSync, readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { expect } from "vitest";
import { DataDirectory } from "../../src/agent/ipc/data-directory.ts";
import type { Berth, JobSpec } from "../../src/client/index.ts";
import { execute, running, sh } from "../interactive/support.ts";
import { decoded, gather } from "../server/support.ts";
import type { TestCluster } from "../support/cluster.ts";
import { processesOf } from "../support/pids.ts";
import { settled } from "../support/services.ts";
import { attemptsOf, eventsOf, outcome, range, story, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";

/** What one user can make a node do, and that nobody else pays for it. */

const MIB = 1024 * 1024;
const LARGE_NODE = { agents: { n1: { cpus: 64 } } };
const withOpenFiles = (openFiles: number) => ({ agents: { n1: { cpus: 64, openFiles } } });
const CRAMPED = withOpenFiles(512);

const numbers = (count: number) => range(1, count).map(String);
const logsOf = (user: Berth, job: number) => gather(user.follow(job, { output: true, follow: false })).done;

function peakMib(pid: number | undefined): number {
  return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

/** Runs `load` as one user. `check` then shows that another, whose task runs all the while, still gets everything. */
async function beside(c: TestCluster, load: (heavy: Berth, check: () => Promise<void>) => Promise<void>) {
  const [heavy, quiet] = [await c.addUser("heavy"), await c.addUser("quiet")];
  const steady = await running(quiet, { command: sh("echo here; exec sleep 1000") });
  await until(async () => decoded(await logsOf(quiet, steady)) === "here\n");
  const agent = c.agent("n1");
  const daemons = [c.server.pid, agent.pid, agent.launcherPid()];
  const before = daemons.map(peakMib);
  const check = async () => {
    const frames = await logsOf(quiet, steady);
    expect([decoded(frames), frames.filter(({ type }) => type === "warning")]).toEqual(["here\n", []]);
    expect(await execute(quiet, steady, "echo inside")).toMatchObject({ stdout: "inside\n", exitCode: 0 });
    const job = await running(quiet, { command: sh("echo live; exec sleep 1000") });
    const follower = gather(quiet.follow(job, { output: true }));
    await until(() => decoded(follower.seen) === "live\n");
    await quiet.cancel(job);
    await follower.done;
  };
  await load(heavy, check);
  await check();
  expect(await attemptsOf(quiet, steady)).toMatchObject([{ state: "running" }]);
  expect(agent.log().match(/"connected"/g)).toHaveLength(1);
  expect(await eventsOf(c.admin, "node.lost")).toEqual([]);
  for (const [at, pid] of daemons.entries()) expect(peakMib(pid) - before[at]!).toBeLessThan(256);
}

async function runningTasks(user: Berth, job: number): Promise<number> {
  return (await attemptsOf(user, job)).filter(({ state }) => state === "running").length;
}

story("what no process could take is refused when it is submitted", LARGE_NODE, (c) =>
  beside(c, async (heavy) => {
    const braces = (count: number) => "{}".repeat(count);
    const items = ["x".repeat(40_000)];
    const cases: [JobSpec, RegExp][] = [
      [{ command: ["true"], each: { large: ["x".repeat(3_000_000)], turn: numbers(48) } }, /parameter would be longer/],
      [{ command: ["echo", ...Array(100).fill(braces(1000))], items }, /an argument would be longer/],
      [{ command: ["echo", ...Array(1000).fill(braces(3))], items }, /the command and its variables would be longer/],
      [{ command: ["true"], output: braces(100), items }, /a file's path would be longer/],
      [{ command: ["true"], downloads: [{ path: braces(100), name: "out" }], items }, /a file's path would be longer/],
    ];
    for (const [spec, cause] of cases) await expect(heavy.submit(spec)).rejects.toThrow(cause);
  }),
);

story("an expansion that only one task makes fails that task, with its cause", LARGE_NODE, (c) =>
  beside(c, async (heavy) => {
    // The longest item has the shortest directory.
    const items = [`a/${"x".repeat(50_000)}`, `${"y".repeat(40_000)}/a`];
    const job = await submit(heavy, { command: ["true", ...Array(100).fill("{//}".repeat(200))], items });
    expect(await outcome(heavy, job)).toBe("failed");
    expect(await attemptsOf(heavy, job)).toMatchObject([
      { state: "succeeded" },
      { state: "failed", message: expect.stringMatching(/an argument would be longer than the limit of 128/) },
    ]);
  }),
);

story("starts that together far exceed a frame all arrive, and others' pass them", LARGE_NODE, (c) =>
  beside(c, async (heavy, check) => {
    const large = Object.fromEntries(range(1, 12).map((number) => [`v${number}`, ["x".repeat(120_000)]]));
    const each = { ...large, turn: numbers(120) };
    const job = await submit(heavy, { command: sh(`test $(env | wc -c) -gt ${12 * 120_000}`), cpus: 0.25, each });
    await check();
    expect(await outcome(heavy, job)).toBe("succeeded");
  }),
);

story("exits that pile up while the server is away all arrive", LARGE_NODE, async (c) => {
  const [gate, done] = [c.sandbox.path("gate"), c.sandbox.path("done")];
  const script = `until [ -e ${gate} ]; do sleep 0.5; done; head -c 16000 /dev/zero | tee /dev/stderr; echo >>${done}`;
  const job = await submit(c.admin, { command: sh(script), array: "1-150", cpus: 0.25 });
  await until(async () => (await runningTasks(c.admin, job)) === 150);
  await c.server.kill();
  c.sandbox.write("gate", "");
  await until(() => readFileSync(done).length === 150);
  await c.server.start();
  const frames = await gather(c.admin.follow(job, { output: true })).done;
  expect([decoded(frames).length, (await attemptsOf(c.admin, job)).length]).toEqual([150 * 16_000, 150]);
  expect(frames.at(-1)).toMatchObject({ job: { state: "succeeded" } });
});

story(
  "a hundred followers of an array take only their user's share, and each gets everything",
  withOpenFiles(1024),
  (c) =>
    beside(c, async (heavy, check) => {
      const gate = c.sandbox.path("gate");
      const script = `echo first; until [ -e ${gate} ]; do sleep 0.5; done; echo last`;
      const job = await submit(heavy, { command: sh(script), array: "1-32" });
      await until(async () => (await runningTasks(heavy, job)) === 32);
      const followers = range(1, 100).map(() => gather(heavy.follow(job, { output: true })));
      // The node allows 42 of their streams, so the others have been polled.
      await until(() => followers.flatMap(({ seen }) => seen).filter(({ type }) => type === "output").length > 60);
      await check();
      expect(decoded(await logsOf(heavy, job))).toBe("first\n".repeat(32));
      c.sandbox.write("gate", "");
      for (const { done } of followers) expect(decoded(await done).length).toBe("first\nlast\n".length * 32);
    }),
);

story("more tasks than the launcher has descriptors for wait, and none fails", CRAMPED, (c) =>
  beside(c, async (heavy, check) => {
    const gate = c.sandbox.path("gate");
    const script = `echo out; echo err >&2; until [ -e ${gate} ]; do sleep 0.5; done`;
    const job = await submit(heavy, { command: sh(script), array: "1-200", cpus: 0.01 });
    await until(async () => (await runningTasks(heavy, job)) >= 31);
    await check();
    expect(await runningTasks(heavy, job)).toBeLessThanOrEqual(32);
    const waits = /^16[89] tasks cannot start on n1 yet: heavy's other tasks hold all the open files/;
    expect(await heavy.why(job)).toMatchObject({ code: "node-share", reason: expect.stringMatching(waits) });
    await heavy.cancel(job, { tasks: "191-200" });
    await until(async () => (await heavy.job(job, { tasks: 0 })).counts.cancelled === 10);
    c.sandbox.write("gate", "");
    await outcome(heavy, job);
    expect((await heavy.job(job, { tasks: 0 })).counts).toMatchObject({ succeeded: 190, cancelled: 10 });
  }),
);

story(
  "a start says that it waits for its user's share, also to a new server, and only while it does",
  CRAMPED,
  async (c) => {
    const heavy = await c.addUser("heavy");
    const first = await submit(heavy, { command: ["sleep", "1000"], array: "1-40", cpus: 0.01 });
    const last = await submit(heavy, { command: ["sleep", "1000"], cpus: 0.01 });
    const saysSo = async () => (await heavy.why(last)).code === "node-share";
    await until(saysSo);
    await c.server.restart();
    await until(saysSo);
    expect((await c.berth("why", `${last}`)).stdout).toContain("1 task cannot start on n1 yet");
    await heavy.cancel(first);
    await until(async () => (await runningTasks(heavy, last)) === 1);
    expect((await heavy.why(last)).code).toBe("running");
  },
);

story("a process whose client does not read is stopped after a short window, and loses nothing", LARGE_NODE, (c) =>
  beside(c, async (heavy, check) => {
    const job = await running(heavy, {});
    const progress = c.sandbox.write("progress", "");
    const script = `for n in $(seq 160); do head -c 131072 /dev/zero; echo >>${progress}; done`;
    const shell = await heavy.exec(job, { command: sh(script) });
    await until(() => readFileSync(progress).length > 0);
    await check();
    expect(readFileSync(progress).length).toBeLessThan(8);
    expect((await buffer(shell.stdout)).length).toBe(20 * MIB);
  }),
);

story("shells past a user's share are refused, also while those that were left ignore their end", CRAMPED, (c) =>
  beside(c, async (heavy, check) => {
    const job = await running(heavy, { stopGraceMs: 600_000 });
    const open = () => heavy.exec(job, { command: sh("trap '' TERM; echo up; exec sleep 1000") });
    const tries = await Promise.allSettled(range(1, 300).map(open));
    const shells = tries.flatMap((each) => (each.status === "fulfilled" ? each.value : []));
    const refusals = new Set(tries.flatMap((each) => (each.status === "rejected" ? each.reason.message : [])));
    expect([shells.length, [...refusals]]).toEqual([21, [expect.stringMatching(/heavy has as many shells/)]]);
    await check();
    for (const shell of shells) {
      await until(() => shell.stdout.read());
      shell.exited.catch(() => {});
      shell.close();
    }
    await until(() => open().then(undefined, (error) => /as many further processes on this node/.test(error.message)));
  }),
);

story("a task that opens its socket without end gets only its user's share", CRAMPED, (c) =>
  beside(c, async (heavy, check) => {
    const told = c.sandbox.path("told");
    const program = `
      const open = () => require("net").connect(process.env.BERTH_SOCKET.replace("@", "\\0")).on("error", () => {})
        .on("data", (answer) => require("fs").writeFileSync(${JSON.stringify(told)}, answer));
      for (let count = 0; count < 400; count++) setTimeout(open, 2 * count);
      setInterval(() => {}, 1000);`;
    await running(heavy, { command: [process.execPath, "-e", program] });
    await until(() => existsSync(told) && /as many connections to BERTH_SOCKET/.test(readFileSync(told, "utf8")));
    await check();
    const caller = await running(c.admin);
    expect(await execute(c.admin, caller, '"$BERTH_COMMAND" nodes')).toMatchObject({ exitCode: 0 });
  }),
);

story("tasks that print without pause lose nothing, and hold up nobody", LARGE_NODE, (c) =>
  beside(c, async (heavy, check) => {
    const job = await submit(heavy, { command: sh(`head -c ${8 * MIB} /dev/zero`), array: "1-16" });
    await check();
    expect(await outcome(heavy, job)).toBe("succeeded");
    let bytes = 0;
    for await (const frame of heavy.follow(job, { output: true }))
      if (frame.type === "output") bytes += Buffer.byteLength(frame.data, "base64");
    expect(bytes).toBe(16 * 8 * MIB);
  }),
);

story("probes that are never answered take only their user's share", CRAMPED, (c) =>
  beside(c, async (heavy, check) => {
    const serve = (answer: string) => [
      process.execPath,
      "-e",
      `require("http").createServer((_, response) => { ${answer} }).listen(process.env.BERTH_PORT)`,
    ];
    const asked = c.sandbox.path("asked");
    const probes = Array(16).fill({ timeoutMs: 600_000, intervalMs: 100 });
    const service = { port: "auto" as const, replicas: { min: 2, max: 2 }, probes };
    const command = serve(`require("fs").appendFileSync(${JSON.stringify(asked)}, "?")`);
    await submit(heavy, { name: "mute", command, cpus: 0.1, service });
    await until(() => readFileSync(asked).length >= 10);
    await check();
    await submit(c.admin, { name: "sound", command: serve("response.end()"), service: { port: "auto", probes: [{}] } });
    await settled(c.admin, "sound", 1);
    expect(readFileSync(asked).length).toBe(10);
  }),
);

story("values past a user's share wait on the node until the server has taken the others", LARGE_NODE, async (c) => {
  const heavy = c.admin;
  const [gate, done] = [c.sandbox.path("gate"), c.sandbox.path("done")];
  const write = `for n in $(seq 15); do yes x | tr -d '\\n' | head -c 250000 >v$n; done`;
  const command = sh(`${write}; until [ -e ${gate} ]; do sleep 0.2; done; echo >>${done}`);
  const downloads = range(1, 15).map((number) => ({ path: `v${number}`, text: true }));
  const job = await submit(heavy, { command, downloads, array: "1-12" });
  await until(async () => (await runningTasks(heavy, job)) === 12);
  const agent = c.agent("n1");
  const exits = () =>
    readFileSync(new DataDirectory(agent.dataDir).journal, "utf8").match(/^\{"type":"exit"/gm)?.length;
  agent.pause();
  c.sandbox.write("gate", "");
  await until(() => readFileSync(done).length === 12 && exits()! >= 4);
  await until(() => !processesOf(agent.dataDir).some(({ command }) => command.includes("--porter")));
  expect(exits()).toBe(4);
  agent.resume();
  expect(await outcome(heavy, job)).toBe("succeeded");
});
