import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Berth, JobSpec } from "../../src/client/index.ts";
import { caller, scriptedAgent } from "../server/support.ts";
import type { TestCluster } from "../support/cluster.ts";
import { deploy, serviceSpec } from "../support/services.ts";
import { HOUR_MS, inMs, outcome, reaches, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { chain } from "../workflows/flows.ts";

/** Each piece of the owner's private text begins with this. */
export const PRIVATE = "hush";

/** No answer may hold it, whoever asks. */
export const SECRET_VALUE = "never-shown";

/** The type of the last event of the set-up. */
export const LAST_EVENT = "user.disabled";

const DOORWAY = fileURLToPath(new URL("doorway.mjs", import.meta.url));
const ALLOWANCE = { nodes: 100, nodeTimeMs: 1000 * HOUR_MS };
const ON_AGENT = { on: { node: "real" }, cpus: 0.01 };
const ON_SCRIPT = { on: { node: "scripted" }, cpus: 0.01 };

/** Jobs of every kind, each in the state in which Berth has the most to say about it. */
async function ownersJobs(owner: Berth) {
  const run = (spec: JobSpec) => submit(owner, { name: "work", ...ON_AGENT, ...spec });
  const says = (job: number, text: string) =>
    until(async () => JSON.stringify(await owner.why(job)).includes(text), { what: `job ${job} to say ${text}` });
  const ended = async (spec: JobSpec, state: string) => {
    const job = await run(spec);
    if ((await outcome(owner, job)) !== state) throw new Error(`job ${job} has not ${state}`);
    return job;
  };
  const waiting = async (spec: JobSpec, text: string) => {
    const job = await run(spec);
    await says(job, text);
    return job;
  };
  const locked = chain({ wait: { pause: {} } }, { mutexes: ["hush-mutex"] });
  const print = { run: { command: ["echo", "hush-result"], keepResult: true } };
  const loop = { name: "loop", template: "print", loop: { items: ["hush-turn"] } };
  const flawed = { name: "flawed", template: "print", when: "{{= int('hush-step') > 0 }}" };
  const unready = { probes: [{ url: "/health?hush-probe" }], env: { NEVER_READY: "1" } };
  const everySecond = { cron: ["@every 1s"] };

  await waiting(locked, "resumed");
  await owner.setSecret("hush_removed", SECRET_VALUE);
  const starting = {
    succeeded: ended(
      {
        command: ["sh", "-c", "echo hush-output; echo hush-content >hush-file", "hush-command", "{}"],
        items: ["hush-item"],
        env: { PLAIN: "hush-env" },
        secretEnv: { SEALED: [{ secret: "hush_secret" }] },
        downloads: [{ path: "hush-file" }],
      },
      "succeeded",
    ),
    unstartable: ended({ command: ["/hush-program"] }, "failed"),
    failedFlow: ended(
      { workflow: { entry: { template: "main" }, templates: { main: { stages: [[loop], [flawed]] }, print } } },
      "failed",
    ),
    lockedOut: waiting(locked, "mutex"),
    crashing: waiting(serviceSpec("crashing", {}, { command: ["/hush-server"] }), "a replica failed"),
    unready: waiting(serviceSpec("unready", unready), "a probe failed"),
    flawedSchedule: waiting(
      { name: "flawed", command: ["true"], schedule: { ...everySecond, when: "{{= int('hush-condition') > 0 }}" } },
      "made no run",
    ),
    refusedSchedule: (async () => {
      const secretEnv = { SEALED: [{ secret: "hush_removed" }] };
      const job = await run({ name: "refused", command: ["true"], secretEnv, schedule: everySecond });
      await owner.removeSecret("hush_removed");
      await says(job, "hush_removed");
      return job;
    })(),
  };
  const entries = await Promise.all(Object.entries(starting).map(async ([kind, job]) => [kind, await job]));
  return Object.fromEntries(entries) as Record<keyof typeof starting, number>;
}

/** A running task of that user, and the path at which it takes connections for its socket. */
export async function openDoorway(cluster: TestCluster, user: Berth, name: string) {
  const path = cluster.sandbox.path(`${name}.socket`);
  const job = await submit(user, { name: "doorway", command: [process.execPath, DOORWAY, path], ...ON_AGENT });
  await until(() => existsSync(path));
  await reaches(user, job, "running");
  return { job, path };
}

/** A cluster in which `owner` has one of everything. It has a real agent, and two nodes that the test speaks for. */
export async function furnish(cluster: TestCluster) {
  const [node, otherNode] = [await scriptedAgent(cluster, "scripted"), await scriptedAgent(cluster, "stranger")];
  await cluster.addAgent("real", { label: ["node=real"] });
  const owner = await cluster.addUser("owner", { allowance: ALLOWANCE });
  const other = await cluster.addUser("other", { allowance: ALLOWANCE });
  await cluster.admin.openNodes({ nodes: ["real"] });
  await owner.setSecret("hush_secret", SECRET_VALUE);
  await owner.setTemplate("hush-template", "hush-text");
  const upload = await owner.upload(cluster.sandbox.write("upload", "hush-upload"));

  const [jobs, ownersTask, othersTask, adminsTask] = await Promise.all([
    ownersJobs(owner),
    openDoorway(cluster, owner, "owner"),
    openDoorway(cluster, other, "other"),
    openDoorway(cluster, cluster.admin, "admin"),
    deploy(owner, "own", { auth: true, env: { VERSION: "hush-page" } }, ON_AGENT),
    deploy(owner, "shared", { auth: "users" }, ON_AGENT),
    deploy(owner, "public", { auth: false }, ON_AGENT),
  ]);
  const uploads = [{ ...upload, path: "input" }];
  const scriptedJob = await submit(owner, { command: ["true"], uploads, ...ON_SCRIPT });
  const { attempt } = await node.order("start");
  node.send({ type: "report", started: [{ attempt, startedAtMs: Date.now() }], exited: [] });
  const { token: serviceToken } = await owner.newServiceToken("own");
  const disabled = await cluster.addUser("leaver", { admin: true });
  await cluster.admin.changeUser("leaver", { disabled: true });

  let names = 0;
  const world = {
    ...{ cluster, jobs, upload, ownersTask, othersTask, adminsTask, node, otherNode },
    scripted: { job: scriptedJob, attempt },
    tokens: { owner: owner.token, other: other.token, disabled: disabled.token, service: serviceToken },
    /** Its token is replaced in the course of the test. */
    owner: owner as Berth,
    asOwner: (line: string, body?: object): ReturnType<ReturnType<typeof caller>> =>
      caller(cluster.server.url, world.tokens.owner)(line, body),
    clusterToken: (kind: string) => readFileSync(join(cluster.server.dataDir, `${kind}.token`), "utf8").trim(),
    newName: () => `name${++names}`,
    /** One of the owner's that no node takes. */
    newJob: (spec: JobSpec = {}): Promise<number> =>
      submit(world.owner, { command: ["true", "hush-command"], on: { node: "none" }, ...spec }),
    newTerms: () => ({ start: inMs(24 * HOUR_MS), durationMs: HOUR_MS, cpus: 0.01, on: ON_AGENT.on }),
    async newReservation(): Promise<string> {
      return (await world.owner.reserve({ name: world.newName(), ...world.newTerms() })).name;
    },
  };
  return world;
}

export type World = Awaited<ReturnType<typeof furnish>>;
