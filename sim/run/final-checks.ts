import { audit } from "../../src/audit/audit.ts";
import type { Reader } from "../../src/core/reader.ts";
import type { AttemptId } from "../../src/model/base/ids.ts";
import type { Result } from "../../src/model/base/refusal.ts";
import { ofKind } from "../../src/model/records/job.ts";
import { isServing, liveWhere } from "../checks/accounting.ts";
import { checkReasons } from "../checks/p3-progress.ts";
import { unreported, unsettledPod } from "../checks/pod-progress.ts";
import { compareWithLeader } from "../checks/reload.ts";
import { HOSTS_FLEET, NO_FAULTS } from "../engine/plan.ts";
import { Violation } from "../engine/violation.ts";
import { historyOf } from "../store/history.ts";
import { isOfKubernetes } from "../store/tables.ts";
import { restoreAccess } from "../workload/access.ts";
import { hostsOf, listHosts } from "../workload/fleets.ts";
import { UNLIMITED_QUEUES } from "../workload/queues.ts";
import { collectLeftResults } from "../workload/results.ts";
import { repairService } from "../workload/services.ts";
import { restoreUsers } from "../workload/users.ts";
import { ADMIN, type World } from "../world/world.ts";

/** Far longer than any workload needs, even through its narrowest quota. */
const DRAIN_TIMEOUT_MS = 300_000;
const LOOK_EVERY_MS = 250;

/** Asks the leader, as often as it takes to get an answer. */
async function read<T>(world: World, query: (reader: Reader) => T): Promise<T> {
  for (let tries = 0; tries < 100; tries++) {
    await world.until("a server leads", () => world.leader !== undefined);
    const asked: { answer?: Result<T> } = {};
    void world.leader?.loop?.read(query).then((answer) => Object.assign(asked, { answer }));
    await world.run(1000, () => asked.answer !== undefined);
    if (asked.answer?.ok) return asked.answer.value;
  }
  throw new Violation("P3", "no leader answers");
}

/** Waits until `pending`, which says what is still to happen, says nothing. */
async function waitFor(world: World, pending: () => Promise<string | undefined> | string | undefined): Promise<void> {
  const untilMs = world.clock.nowMs + DRAIN_TIMEOUT_MS;
  for (let what = await pending(); what; what = await pending()) {
    if (world.clock.nowMs > untilMs) throw new Violation("P3", `long after the last fault, ${what}`);
    await world.run(LOOK_EVERY_MS);
  }
}

/** Undoes what keeps work from running, such as suspensions and drains. Cancels schedules and distant reservations. */
function clearObstacles(world: World): string | undefined {
  const { tables } = world;
  const admin = world.client(ADMIN);
  const soonMs = (tables.counters?.nowMs ?? 0) + 10_000;
  if (world.callsOpen > 0) return "a client waits for an answer";
  for (const job of tables.liveJobs.values()) {
    if (job.suspended || ofKind(job, "workflow")?.workflow.paused) admin.send({ type: "resume", job: job.id });
    if (job.kind === "schedule") admin.send({ type: "cancel", jobs: [job.id], tasks: null });
    if (job.kind === "service") repairService(world, job);
  }
  // The store does not show a pod that a queue has refused, so no queue is left with cause to.
  if (world.kubernetes && JSON.stringify(tables.queues?.config) !== JSON.stringify(UNLIMITED_QUEUES))
    admin.send({ type: "applyQueues", config: UNLIMITED_QUEUES });
  collectLeftResults(world);
  restoreUsers(world);
  restoreAccess(world);
  const listed = tables.fleets.get(HOSTS_FLEET)?.spec;
  if ((listed?.kind === "ssh" ? listed.hosts.length : 0) < hostsOf(world).length) listHosts(world, hostsOf(world));
  for (const { name: node, draining, info } of tables.nodes.values()) {
    if (!draining) continue;
    const member = tables.fleets.get(info.fleet ?? "")?.members.find(({ name }) => name === node);
    if (member?.state !== "leaving") admin.send({ type: "undrainNode", node });
    // A replica that fits nowhere else stays until it is made to go.
    else if (liveWhere(tables, (attempt) => attempt.node === node && isServing(attempt)).length > 0)
      admin.send({ type: "drainNode", node, force: true });
  }
  for (const { name, startsMs, durationMs } of tables.liveReservations.values()) {
    if ((startsMs.at(-1) as number) + durationMs > soonMs) admin.send({ type: "cancelReservation", name });
  }
  return world.callsOpen > 0 ? "requests to clear obstacles have no effect" : undefined;
}

/** Anything that is under way, other than a replica that serves and really answers. */
function activity({ tables, nodes, leader }: World): string | undefined {
  const steady = new Set<AttemptId>();
  for (const { tasks } of nodes.values()) {
    for (const { order, health, exitCode } of tasks) {
      const booking = tables.liveAttempts.get(order.attempt);
      if (!booking || !isServing(booking) || health !== "well" || exitCode !== null)
        return `attempt ${order.attempt} has processes`;
      steady.add(order.attempt);
    }
  }
  for (const { id, state } of tables.liveAttempts.values()) if (!steady.has(id)) return `attempt ${id} is ${state}`;
  for (const { id } of tables.uploadingAttempts.values()) return `attempt ${id} waits for its uploads`;
  for (const { id } of tables.liveJobs.values()) {
    // The end of a backoff leaves nothing in the store if the step must then wait for its turn.
    const timed = tables.steps
      .get(id)
      ?.find(
        ({ phase, dueAtMs }) =>
          (dueAtMs ?? 0) > ((phase === "queued" && leader?.loop?.nowMs()) || (tables.counters?.nowMs ?? 0)),
      );
    if (timed) return `step ${timed.name} of job ${id} waits for its timer`;
    const ran = tables.steps.get(id)?.find(({ phase }) => phase === "ran");
    if (ran) return `the outcome of step ${ran.name} of job ${id} has not been acted on`;
  }
  for (const { members } of tables.fleets.values())
    for (const { name, state } of members) if (state !== "joined") return `${name} is ${state}`;
  const [reservation] = tables.liveReservations.values();
  return reservation && `${reservation.name} has not ended`;
}

async function stillBusy(world: World): Promise<string | undefined> {
  const { tables, plan, kubernetes } = world;
  const pending = clearObstacles(world) ?? activity(world) ?? (kubernetes && unsettledPod(world, kubernetes));
  if (pending) return pending;
  const { counters } = tables;
  const [nodes, whys] = await read(
    world,
    (reader) => [reader.nodes(), reader.why([...tables.liveJobs.keys()])] as const,
  );
  const expected = [...plan.nodes.map(({ name }) => name), ...tables.nodes.keys()];
  const absent = expected.find((name) => nodes.find((node) => node.name === name)?.state !== "ready");
  const early = whys.find(({ code }) => code === "start-time" || code === "backoff" || code === "provisioning");
  if (absent) return `${absent} is not ready`;
  if (early) return `job ${early.job} waits: ${early.reason}`;
  if (tables.counters !== counters) return "the cluster goes on changing";
  checkReasons(world, whys);
  return undefined;
}

function stillLive(world: World): string | undefined {
  const {
    kubernetes,
    tables: { liveJobs, apps },
  } = world;
  const [live] = liveJobs.keys();
  const jobs = [...liveJobs.values()].flatMap((job) => (isOfKubernetes(job) ? [] : job.id));
  if (jobs.length > 0 && world.callsOpen === 0) world.client(ADMIN).send({ type: "cancel", jobs, tasks: null });
  for (const pod of [...(kubernetes?.pods.values() ?? [])]) kubernetes?.delete(pod);
  const app = [...apps.values()].find(({ state }) => state !== "completed");
  if (live) return `job ${live} outlives its cancel`;
  return app ? `the application ${app.id} is ${app.state}` : kubernetes && unreported(world, kubernetes);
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

/** Stops the faults, lets all work finish that can, cancels the rest, and then checks for leaks and runs the audit. */
export async function finish(world: World): Promise<void> {
  world.faultRates = NO_FAULTS;
  world.note("fault", "no more from here on");
  await world.run(Math.max(world.disturbedUntilMs, world.nodesDisturbedUntilMs, world.clock.nowMs) - world.clock.nowMs);
  await waitFor(world, () => stillBusy(world));
  await waitFor(world, () => stillLive(world));
  await waitFor(world, () => {
    // What was cancelled just now may have left files too.
    if (world.callsOpen === 0) collectLeftResults(world);
    return world.observers.map((check) => check.outstanding?.()).find(Boolean);
  });
  await checkIdle(world);
  const [violation] = (await audit(historyOf(world.tables))).violations;
  if (violation) throw new Violation("audit", `${violation.promise}: ${violation.message}`);
}
