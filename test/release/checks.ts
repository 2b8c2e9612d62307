import { expect } from "vitest";
import { PROTOCOL_VERSION } from "../../src/model/wire/protocol.ts";
import { attemptStates, outcome, range, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { gang, pod, ScriptedBridge } from "./bridge.ts";
import { fixturePath } from "./fixture.ts";
import { digest, filesOf, type Observed, omit, outputOf } from "./observe.ts";
import type { ThawedCluster } from "./thawed-cluster.ts";

type Job = Observed["jobs"][number];

const seq = (last: number) => `${range(1, last).join("\n")}\n`;
const byId = <T extends { id: number }>(list: T[]) => list.toSorted((a, b) => a.id - b.id);

/** What has fallen due since the cluster was frozen: a reservation's end, an application's, and a schedule's run. */
function afterTheOutage(observed: Observed) {
  return {
    ...observed,
    reservations: byId(observed.reservations).map((each) =>
      each.name === "workshop" ? { ...each, state: "ended", windows: 0 } : each,
    ),
    apps: observed.apps.map((app) => (app.state === "completing" ? { ...app, state: "completed" } : app)),
    jobs: observed.jobs.map((job) => {
      if (job.view.name !== "nightly") return job;
      return { ...job, view: { ...job.view, schedule: omit(job.view.schedule!, "nextAt", "lastAt", "runs") } };
    }),
  };
}

/** A restore suspends a live job, ends its attempts, and so changes how it stands. It changes nothing of what it is. */
function afterRestore(job: Job) {
  if (job.view.endedAt) return job;
  return {
    ...job,
    view: omit(job.view, "state", "counts", "suspended", "endedAt", "service", "schedule"),
    tasks: job.tasks.map((task) => (task.attempts.at(-1)?.endedAt ? task : { index: task.index, item: task.item })),
  };
}

/** The cluster shows all that the release showed, and nothing else but new fields and what has happened since. */
export async function expectWhole(c: ThawedCluster, { restored = false } = {}): Promise<void> {
  const { admin, manifest } = c;
  await until(async () => !(await admin.reservations()).some(({ name }) => name === "workshop"));
  const { jobs, apps, events, reservations, ...rest } = await c.observe();
  const frozen = afterTheOutage(manifest.observed);

  const lastJob = frozen.jobs.at(-1)!.view.id;
  const oldJobs = jobs.filter(({ view }) => view.id <= lastJob);
  expect(oldJobs.map(({ view }) => view.id)).toEqual(frozen.jobs.map(({ view }) => view.id));
  for (const [index, job] of frozen.jobs.entries()) {
    expect.soft(oldJobs[index], `job ${job.view.name}`).toMatchObject(restored ? afterRestore(job as Job) : job);
  }
  expect.soft(events.slice(0, frozen.events.length)).toMatchObject(frozen.events);
  expect.soft(apps.filter(({ createdAt }) => createdAt <= manifest.frozenAt)).toMatchObject(frozen.apps);
  expect.soft({ ...rest, reservations: byId(reservations) }).toMatchObject(omit(frozen, "jobs", "apps", "events"));

  for (const token of manifest.revokedTokens) {
    await expect(c.client({ token }).me()).rejects.toMatchObject({ code: "unauthenticated" });
  }
  for (const id of manifest.prunedJobs) await expect(admin.job(id)).rejects.toMatchObject({ code: "not_found" });
  await expectAuditPasses(c);
}

async function expectAuditPasses(c: ThawedCluster): Promise<void> {
  const { code, stdout, stderr } = await c.berth("audit", "--json");
  expect(code, stdout + stderr).toBe(0);
  expect(JSON.parse(stdout).checked.jobs).toBeGreaterThan(50);
}

/** The standard output of each attempt that has any, once the job has succeeded. */
async function resultsOf(c: ThawedCluster, id: number): Promise<string[]> {
  expect(await outcome(c.admin, id), `job ${id}`).toBe("succeeded");
  return (await outputOf(c.admin, id)).filter(({ stream }) => stream === "stdout").map(({ data }) => String(data));
}

const RESULTS = {
  keyed: ["once\n"],
  "waiting-secret": ["<pässword\nof the analyst>\n"],
  "waiting-after": ["after\n"],
  "waiting-upload": ["data of stored\na note\n"],
  "waiting-cached": ["data of cached\na note\n"],
  "waiting-gang": ["rank 0\n", "rank 1\n"],
  "waiting-tomorrow": ["tomorrow\n"],
  "waiting-reserved": ["inside\n"],
  "waiting-slurm": ["member 1\n", "member 2\n"],
  suspended: ["instance\n"],
  interrupted: ["done\n", "stall\n", "waiting\n"],
  voting: ["agreed\n"],
  "paused-workflow": ["18007\n", "36007\n", "7\n", "Succeeded\n"],
};

/** The agents must be running. */
async function expectWaitingWorkToRun(c: ThawedCluster): Promise<void> {
  const { admin, manifest } = c;
  await admin.resume(c.idOf("suspended"));
  await admin.resume(c.idOf("paused-workflow"));
  for (const [name, results] of Object.entries(RESULTS)) {
    expect.soft((await resultsOf(c, c.idOf(name))).sort(), name).toEqual(results);
  }
  await admin.wait(c.idOf("waiting-items"));
  const items = await outputOf(admin, c.idOf("waiting-items"));
  expect(items.map(({ data }) => String(data))).toEqual(["item 1\n", "item 1200\n", "item 2500\n"]);

  const headers = { authorization: `Bearer ${manifest.serviceToken}` };
  await until(async () => (await (await fetch(`${c.server.url}/services/web/`, { headers })).text()) === "second");

  const { id, app, appGeneration } = await admin.job(await submit(admin, { command: ["true"], app: "survey" }));
  expect(id).toBeGreaterThan(manifest.observed.jobs.at(-1)!.view.id);
  expect({ app, appGeneration }, "the generation after the pruned one").toEqual({ app: "survey", appGeneration: 2 });
}

/** It has missed many nights, and makes up for the last. */
async function expectScheduleToCatchUp(c: ThawedCluster): Promise<void> {
  const [run] = await until(async () => {
    const runs = await c.admin.jobs({ parent: c.idOf("nightly") });
    return runs[0]!.submittedAt > c.manifest.frozenAt && runs;
  });
  expect(await resultsOf(c, run!.id)).toEqual(["run\n"]);
}

/** The job that ended while the server was down has run once, and its output and files were on its node alone. */
async function expectUnreportedResult(c: ThawedCluster): Promise<void> {
  const id = c.idOf("unreported");
  expect(await outcome(c.admin, id)).toBe("succeeded");
  expect(await attemptStates(c.admin, id)).toEqual(["succeeded"]);
  const output = await outputOf(c.admin, id);
  expect(output.map(({ data }) => digest(data))).toEqual([digest("short\n"), digest(seq(30_000))]);
  expect((await filesOf(c.admin, id))[0]!.entries).toEqual([
    { path: "naïve name", executable: false, ...digest("0\n") },
    { path: "out", directory: true },
    { path: "out/empty", directory: true },
    { path: "out/link", link: "numbers" },
    { path: "out/numbers", executable: false, ...digest(seq(5000)) },
    { path: "out/tool", executable: true, ...digest("echo hi\n") },
  ]);
}

/** The pod that ran has ended meanwhile, which makes room for the gang. */
async function expectPodsToRun(c: ThawedCluster): Promise<void> {
  const pods = [pod("running", { node: "k1", phase: "succeeded" }), ...gang("waiting")];
  const bridge = await ScriptedBridge.connect(c.server.url, c.server.token("bridge"), PROTOCOL_VERSION, pods);
  c.defer(() => bridge.close());
  for (const uid of ["waiting-1", "waiting-2"]) {
    await until(() => bridge.runs(uid));
    bridge.change(uid, { phase: "succeeded" });
  }
  const jobs = c.manifest.observed.jobs.filter(({ view }) => view.app === "running" || view.app === "waiting");
  expect(await Promise.all(jobs.map(({ view }) => outcome(c.admin, view.id)))).toEqual(Array(4).fill("succeeded"));
}

/** All that is left is what never ends by itself, and the job for which no node has a container runtime. */
async function expectNothingElseLive(c: ThawedCluster): Promise<void> {
  const liveNames = async () => (await c.admin.jobs({ live: true })).map(({ name }) => name).sort();
  await expect.poll(liveNames, { timeout: 90_000 }).toEqual(["container", "nightly", "web"]);
}

/** For a store that was opened in place, beside its nodes' directories. */
export async function expectToCarryOn(c: ThawedCluster): Promise<void> {
  // The nodes' own identities must be enough.
  await c.admin.rotateToken("join");
  await c.startAgents();
  await expectUnreportedResult(c);
  await expectWaitingWorkToRun(c);
  await expectScheduleToCatchUp(c);
  await expectPodsToRun(c);
  await expectNothingElseLive(c);
  await expectAuditPasses(c);
}

/** Into SQLite, or into that PostgreSQL database. Of the old data directory only the key for secrets is at hand. */
export async function expectBackupToRestore(c: ThawedCluster, database?: string): Promise<void> {
  c.unpack("server", ["server/secrets.key"]);
  const where = ["--data-dir", c.sandbox.path("server")];
  if (database) where.push("--database", database, "--blobs", c.sandbox.path("blobs"));
  const { code, stderr } = await c.sandbox.run(["restore", fixturePath(c.release, "sqlite.backup"), ...where]);
  expect(code, stderr).toBe(0);
  await c.open({ database });
  await expectWhole(c, { restored: true });

  // The nodes forget what they ran, so this job would run again, and wait for a file that never comes.
  await c.admin.cancel(c.idOf("unreported"));
  await c.startAgents();
  for (const { id, name, suspended } of await c.admin.jobs({ live: true })) {
    if (suspended && name !== "suspended") await c.admin.resume(id);
  }
  await expectWaitingWorkToRun(c);
  await expectPodsToRun(c);
  await expectNothingElseLive(c);
  await expectAuditPasses(c);
}

/** Commands that find nothing to do, or are refused, must leave the store fit for its own release. */
export async function expectReadingToChangeNothing(c: ThawedCluster, flags: string[], look: () => unknown) {
  const run = (...args: string[]) => c.sandbox.run([...args, "--data-dir", c.sandbox.path("server"), ...flags]);
  const before = await look();
  expect((await run("mend-time", "--dry-run")).stdout).toContain("Nothing was changed");
  expect((await run("mend-time")).stdout).toContain("Nothing was changed");
  expect((await run("restore", fixturePath(c.release, "sqlite.backup"))).stderr).toContain("already holds a cluster");
  expect(await look()).toEqual(before);
}
