import type { AttemptId } from "../../model/ids.ts";
import type { AttemptRecord, GangPlacement } from "../../model/records.ts";
import { assert } from "../../model/refusal.ts";
import { GPUS } from "../../model/resources.ts";
import { tellApp } from "../jobs/apps.ts";
import type { Attempt, Job } from "../jobs/job.ts";
import { setSeated, settle } from "../jobs/lifecycle.ts";
import { planClearance } from "../reservations/clearance.ts";
import type { State } from "../state.ts";
import { agePastUse, chargeAttempt } from "./accounts.ts";
import { type Seat, totalOf } from "./demand.ts";
import { mayTakeSeat, quotaInTheWay } from "./rules.ts";
import { orderStart } from "./start-order.ts";
import { restartWait } from "./waiting.ts";

/** Below the range from which Linux picks ports for outgoing connections. */
const MASTER_PORTS = { first: 20_000, count: 10_000 };

/** Ports go round with attempt ids, so that gangs avoid one another even where several agents share a host. */
function gangPlacement(state: State, seats: readonly Seat[]): GangPlacement {
  const taken = new Set([...(seats[0] as Seat).node.attempts].flatMap(({ record }) => record.ports));
  let turn = state.counters.lastAttempt;
  while (taken.has(MASTER_PORTS.first + (turn % MASTER_PORTS.count))) turn++;
  return {
    masterPort: MASTER_PORTS.first + (turn % MASTER_PORTS.count),
    peers: seats.map(({ node, booking }) => ({ address: node.record.info.address, gpus: booking[GPUS] ?? 0 })),
  };
}

function newRecord(state: State, job: Job, position: number, { node, shape, booking }: Seat): AttemptRecord {
  const { id, user, queue, gangPlacement: gang } = job.record;
  assert(node.session, "an open node has a session");
  const gpus = shape.exclusive ? node.record.info.gpus : booking[GPUS] ? node.gpusFor(shape, node.busyGpus) : [];
  return {
    id: ++state.counters.lastAttempt as AttemptId,
    job: id,
    position,
    index: job.indices.indexAt(position),
    restartCount: job.tasks.triesAt(gang ? 0 : position).attempts,
    user,
    queue,
    reservation: job.reservation?.record.id ?? null,
    node: node.name,
    launcher: node.session.launcher,
    resources: booking,
    gpus: gpus.slice(0, booking[GPUS] ?? 0).map((gpu) => gpu.id),
    ports: gang && position === 0 ? [gang.masterPort] : [],
    stopBy: null,
    state: "starting",
    stopCause: null,
    placedAtMs: state.nowMs,
    startedAtMs: null,
    endedAtMs: null,
    placedSeq: state.nextSeq(),
    endedSeq: null,
    epoch: state.settings.epoch,
    exitCode: null,
    reason: null,
    message: null,
    cpuMs: null,
    peakMemoryBytes: null,
    stdout: null,
    stderr: null,
  };
}

function book(state: State, job: Job, seat: Seat): void {
  const position = job.tasks.nextPending();
  const record = newRecord(state, job, position, seat);
  const submitter = (job.reservation ?? job.queue).backlog.submitter(record.user, state.nowMs);
  const attempt: Attempt = { record, job, node: seat.node, submitter };
  job.tasks.set(position, "running");
  agePastUse(state, attempt);
  chargeAttempt(state, attempt, 1);
  planClearance(state, seat.node, attempt);
  state.outbox.attempts.add(record);
  orderStart(state, attempt);
}

/**
 * The gate: the only function that creates attempts. However the seats were chosen, it checks capacity, quotas and
 * reservations for the whole demand and books them in the same step, or changes nothing.
 */
export function place(state: State, job: Job, seats: readonly Seat[]): boolean {
  const { record, demand } = job;
  assert(job.startsWanted(state.nowMs) > 0, "a job that is placed wants a start");
  assert(seats.length === demand.size, "a demand is placed whole");
  assert(seats.length === 1 || new Set(seats.map(({ node }) => node)).size === seats.length, "ranks share no node");
  if (!seats.every((seat) => mayTakeSeat(job, seat, state.nowMs))) return false;
  if (quotaInTheWay(job, totalOf(seats), {})) return false;

  if (record.startedAtMs === null) state.emit({ type: "job.started", job: record.id });
  record.startedAtMs ??= state.nowMs;
  if (job.app) tellApp(state, job.app, "work-started");
  if (!job.reservation && !demand.preemptible) setSeated(state, job, true);
  if (record.definition.gang) record.gangPlacement = gangPlacement(state, seats);
  for (const seat of seats) book(state, job, seat);
  restartWait(state, job);
  settle(state, job);
  return true;
}
