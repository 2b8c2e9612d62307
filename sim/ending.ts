import { audit } from "../src/audit/audit.ts";
import type { Reader } from "../src/core/reader.ts";
import type { Result } from "../src/model/refusal.ts";
import { checkReasons } from "./checks/p3-progress.ts";
import { compareWithLeader } from "./checks/reload.ts";
import { NO_HAZARDS } from "./plan.ts";
import { historyOf } from "./world/history.ts";
import { ADMIN, Violation, type World } from "./world/world.ts";

/** Far longer than any workload needs, even through its narrowest quota. */
const PATIENCE_MS = 1_200_000;
const LOOK_EVERY_MS = 250;

/** Asks the leader, as often as it takes to get an answer. */
export async function read<T>(world: World, query: (reader: Reader) => T): Promise<T> {
  for (let tries = 0; tries < 100; tries++) {
    await world.until("a server leads", () => world.leader !== undefined);
    const asked: { answer?: Result<T> } = {};
    void world.leader?.decider?.read(query).then((answer) => Object.assign(asked, { answer }));
    await world.run(1000, () => asked.answer !== undefined);
    if (asked.answer?.ok) return asked.answer.value;
  }
  throw new Violation("P3", "no leader answers");
}

/** Waits until nothing is `lacking`, which says what still is. */
async function settle(world: World, lacking: () => Promise<string | undefined> | string | undefined): Promise<void> {
  const untilMs = world.agenda.nowMs + PATIENCE_MS;
  for (let what = await lacking(); what; what = await lacking()) {
    if (world.agenda.nowMs > untilMs) throw new Violation("P3", `long after the last fault, ${what}`);
    await world.run(LOOK_EVERY_MS);
  }
}

/** Does what an administrator would after a bad day: resumes, undrains, and cancels what is reserved for much later. */
function tidy(world: World): string | undefined {
  const { tables } = world;
  const admin = world.client(ADMIN);
  const soonMs = (tables.counters?.nowMs ?? 0) + 10_000;
  if (world.callsOpen > 0) return "a client waits for an answer";
  for (const { id, suspended } of tables.liveJobs.values()) if (suspended) admin.send({ type: "resume", job: id });
  for (const { name, draining } of tables.nodes.values()) if (draining) admin.send({ type: "undrainNode", node: name });
  for (const { name, startsMs, durationMs } of tables.liveReservations.values()) {
    if ((startsMs.at(-1) as number) + durationMs > soonMs) admin.send({ type: "cancelReservation", name });
  }
  return world.callsOpen > 0 ? "an administrator's requests have no effect" : undefined;
}

async function stillBusy(world: World): Promise<string | undefined> {
  const { tables } = world;
  const busy = (): string | undefined => {
    const [attempt] = tables.liveAttempts.values();
    const [reservation] = tables.liveReservations.values();
    const task = [...world.nodes.values()].flatMap(({ tasks }) => [...tasks])[0];
    if (attempt) return `attempt ${attempt.id} is ${attempt.state}`;
    if (task) return `attempt ${task.order.attempt} has processes`;
    return reservation && `${reservation.name} has not ended`;
  };
  const untidy = tidy(world) ?? busy();
  if (untidy) return untidy;
  const [nodes, whys] = await read(
    world,
    (reader) => [reader.nodes(), reader.why([...tables.liveJobs.keys()])] as const,
  );
  const absent = [...world.nodes.keys()].find((name) => nodes.find((node) => node.name === name)?.state !== "ready");
  const early = whys.find(({ code }) => code === "start-time");
  const unsettled =
    (absent && `${absent} is not ready`) ??
    (early && `job ${early.job} waits for its start time`) ??
    tidy(world) ??
    busy();
  if (!unsettled) checkReasons(world, whys);
  return unsettled;
}

function stillLive(world: World): string | undefined {
  const { liveJobs, apps } = world.tables;
  const jobs = [...liveJobs.keys()];
  if (jobs.length > 0 && world.callsOpen === 0) world.client(ADMIN).send({ type: "cancel", jobs, tasks: null });
  const app = [...apps.values()].find(({ state }) => state !== "completed");
  return jobs.length > 0 ? `job ${jobs[0]} outlives its cancel` : app && `the application ${app.id} is ${app.state}`;
}

async function checkIdle(world: World): Promise<void> {
  const views = await read(world, (reader) => [...reader.nodes(), ...reader.queues()]);
  for (const view of views) {
    const counts = "jobs" in view ? [view.jobs, view.runningApplications] : [view.attempts];
    if ([...counts, ...Object.values(view.used)].some((amount) => amount !== 0))
      world.fail("P3", `with all work ended, ${view.name} is still in use: ${JSON.stringify(view)}`);
  }
  let compared = false;
  compareWithLeader(world, () => {
    compared = true;
  });
  await world.until("the store has been compared with the leader", () => compared);
}

/** How every run ends. Faults stop; all that can run must; the rest is cancelled; usage is zero; the audit passes. */
export async function finish(world: World): Promise<void> {
  world.hazards = NO_HAZARDS;
  world.note("fault", "no more from here on");
  await world.run(
    Math.max(world.disturbedUntilMs, world.nodesDisturbedUntilMs, world.agenda.nowMs) - world.agenda.nowMs,
  );
  await settle(world, () => stillBusy(world));
  await settle(world, () => stillLive(world));
  await checkIdle(world);
  const [violation] = (await audit(historyOf(world.tables))).violations;
  if (violation) throw new Violation("audit", `${violation.promise}: ${violation.message}`);
}
