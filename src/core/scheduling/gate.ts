import type { AttemptId } from "../../model/base/ids.ts";
import { assert } from "../../model/base/refusal.ts";
import { covers, GPUS } from "../../model/base/resources.ts";
import { fixedPorts } from "../../model/job/definition.ts";
import type { AttemptRecord } from "../../model/records/attempt.ts";
import type { GangPlacement } from "../../model/records/job.ts";
import { agePastUse, chargeAttempt } from "../allocation/accounts.ts";
import { planClearance } from "../allocation/clearance.ts";
import { mayTakeSeat, quotaInTheWay } from "../allocation/rules.ts";
import { startableSlots } from "../kinds/service/replicas.ts";
import { chooseBallot, saveBallot } from "../kinds/verified/copies.ts";
import { tellApp } from "../lifecycle/apps.ts";
import { setSeated, settle } from "../lifecycle/jobs.ts";
import { orderStart } from "../lifecycle/orders.ts";
import { type Seat, seatsOn, totalOf } from "../state/live/demand.ts";
import type { Attempt, Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";
import { byNode } from "./packing.ts";
import { restartWait } from "./waiting.ts";

/** Below the range from which Linux picks ports for outgoing connections. */
const PORTS = { first: 20_000, count: 10_000 };

/**
 * Ports go round with attempt ids, from a point of the cluster's own, so that tasks avoid one another even where
 * several agents or several clusters share a host.
 */
function freePort(state: State, { node, shape }: Seat): number {
  const isTaken = (port: number): boolean => node.busyPorts.has(port) || fixedPorts(shape).includes(port);
  const { incarnation, lastAttempt } = state.counters;
  let turn = lastAttempt + [...incarnation].reduce((sum, letter) => (31 * sum + letter.charCodeAt(0)) % PORTS.count, 0);
  while (isTaken(PORTS.first + (turn % PORTS.count))) turn++;
  return PORTS.first + (turn % PORTS.count);
}

function gangPlacement(state: State, seats: readonly Seat[]): GangPlacement {
  return {
    masterPort: freePort(state, seats[0] as Seat),
    peers: seats.map(({ node, booking }) => ({
      node: node.name,
      address: node.record.info.address,
      gpus: booking[GPUS] ?? 0,
    })),
  };
}

function portsFor(state: State, { record }: Job, position: number, seat: Seat): number[] {
  const fixed = fixedPorts(seat.shape);
  if (seat.shape.port === "auto") return [freePort(state, seat), ...fixed];
  return record.gangPlacement && position === 0 ? [record.gangPlacement.masterPort, ...fixed] : [...fixed];
}

/** Those that it asked for come first. Whole nodes and blocks bring the rest with them. */
function gpusFor({ node, shape, booking }: Seat): string[] {
  if (!booking[GPUS]) return [];
  const free = new Set([...node.gpusFor(shape, node.busyGpus), ...node.gpusFor({ resources: {} }, node.busyGpus)]);
  return [...free].slice(0, booking[GPUS]).map((gpu) => gpu.id);
}

function newRecord(state: State, job: Job, position: number, seat: Seat): AttemptRecord {
  const { node, booking } = seat;
  const { id, user, queue, gangPlacement: gang, service, step } = job.record;
  const version = service?.slots[position]?.version;
  assert(node.session, "an open node has a session");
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
    gpus: gpusFor(seat),
    ports: portsFor(state, job, position, seat),
    ...(version && {
      replica: { version, health: "starting", sinceMs: state.nowMs, complaint: null, retireByMs: null },
    }),
    ...(step && { step }),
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

function book(state: State, job: Job, seat: Seat): Attempt {
  const { service } = job.record;
  const ballot = job.poll && chooseBallot(state, job, job.poll, seat.node);
  const position = service
    ? (startableSlots(job, service, state.nowMs)[0] as number)
    : (ballot?.record.position ?? job.tasks.nextPending());
  const record = newRecord(state, job, position, seat);
  if (ballot) record.copy = true;
  const submitter = (job.reservation ?? job.queue).backlog.submitter(record.user, state.nowMs);
  const attempt: Attempt = { record, job, node: seat.node, demand: job.demand, submitter };
  if (ballot?.copies.add(attempt)) saveBallot(state, job, ballot);
  else job.tasks.set(position, "running");
  agePastUse(state, attempt);
  chargeAttempt(state, attempt, 1);
  planClearance(state, seat.node, attempt);
  state.outbox.attempts.add(record);
  orderStart(state, attempt);
  return attempt;
}

function begin(state: State, job: Job, seats: readonly Seat[]): Attempt[] {
  const { record, demand } = job;
  if (record.startedAtMs === null) state.emit({ type: "job.started", job: record.id });
  record.startedAtMs ??= state.nowMs;
  if (job.reservation?.record.used === false) {
    job.reservation.record.used = true;
    state.outbox.reservations.add(job.reservation.record);
  }
  if (job.app) tellApp(state, job.app, "work-started");
  if (!job.reservation && !demand.preemptible) setSeated(state, job, true);
  if (record.definition.gang) record.gangPlacement = gangPlacement(state, seats);
  const attempts = seats.map((seat) => book(state, job, seat));
  restartWait(state, job);
  settle(state, job);
  return attempts;
}

/**
 * The gate: the only function that creates attempts. However the seats were chosen, it checks capacity, quotas and
 * reservations for the whole demand and books them in the same step, or changes nothing.
 */
export function place(state: State, job: Job, seats: readonly Seat[]): boolean {
  const { demand } = job;
  assert(job.startsWanted(state.nowMs) > 0, "a job that is placed wants a start");
  assert(seats.length === demand.size, "a demand is placed whole");
  const perNode = byNode(demand, seats);
  assert(seats.length === 1 || new Set(seats.map(({ node }) => node)).size === perNode.length, "ranks share no node");
  if (!seats.every((seat) => mayTakeSeat(job, seat, state.nowMs))) return false;
  if (demand.sharesNodes && !perNode.every(({ node, booking }) => covers(node.free, booking))) return false;
  if (quotaInTheWay(job, totalOf(seats), {})) return false;
  begin(state, job, seats);
  return true;
}

/** The one exception: a pod that is found bound to a node is recorded there, whether or not it fits. */
export function adopt(state: State, job: Job, node: Node): Attempt {
  assert(job.pod?.facts?.node === node.name && job.attempts.size === 0, "only a bound pod is adopted");
  const [attempt] = begin(state, job, seatsOn([node], job.demand)) as [Attempt];
  attempt.record.adopted = true;
  return attempt;
}
