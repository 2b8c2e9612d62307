import type { Room } from "../../model/records/job.ts";
import { quotaInTheWay, windowInTheWay } from "../allocation/rules.ts";
import { settle } from "../lifecycle/jobs.ts";
import { stopAttempt } from "../lifecycle/stop.ts";
import { type Seat, seatOn, totalOf } from "../state/live/demand.ts";
import type { Attempt, Job } from "../state/live/job.ts";
import type { Queue } from "../state/live/queue.ts";
import type { State } from "../state/state.ts";
import { huntingGrounds } from "./entitlement.ts";
import { place } from "./gate.ts";
import type { Holds } from "./holds.ts";
import { pinRoom, releaseRoom } from "./nominations.ts";
import { Eviction } from "./victim-search.ts";

const MOST_ROOMS_PER_JOB = 256;

/** False only if no waiting job could have a victim: no queue with work is below a guarantee, and nobody volunteers. */
export function anyoneMayPreempt(state: State): boolean {
  if (state.preemptibleAttempts.size > 0) return true;
  for (const { jobs, firm, guaranteed } of state.queues.preempts ? state.queues.all() : []) {
    for (const name in guaranteed) if (jobs > 0 && (firm[name] ?? 0) < (guaranteed[name] as number)) return true;
  }
  return false;
}

function neverPreempts({ demand }: Job): boolean {
  return demand.parts[0]?.shape.pod?.neverPreempts === true;
}

/** When a job may first take from other queues, if its queue is below its guarantee. */
export function preemptsAtMs(state: State, job: Job): number | undefined {
  if (!state.queues.preempts || neverPreempts(job) || huntingGrounds(job, job.demand.total).size === 0)
    return undefined;
  return job.queuedAtMs + job.queue.policy.preemptionDelayMs;
}

/** Those already on their way out that a room counts on: on its nodes, or under a quota that it needs. */
function countedOn(state: State, job: Job, seats: Seat[]): Attempt[] {
  const needsQuota = quotaInTheWay(job, totalOf(seats)) !== undefined;
  const nodes = new Set(seats.map(({ node }) => node));
  const sharesQuota = (other: Job): boolean => other.quotas.some((quota) => quota.capped && job.quotas.includes(quota));
  return [...state.leaving].filter((attempt) => nodes.has(attempt.node) || (needsQuota && sharesQuota(attempt.job)));
}

/** Stops other work for a blocked job, if that is allowed and would let it start, and keeps the room for it. */
export function makeRoom(state: State, job: Job, holds: Holds): boolean {
  if (neverPreempts(job)) return false;
  // Which nodes a verified job can use depends on where its last copy went, so it makes one room at a time.
  if (job.record.rooms.length === (job.poll ? 1 : MOST_ROOMS_PER_JOB) || !state.index.couldHost(job.demand))
    return false;
  const atMs = preemptsAtMs(state, job) ?? Number.POSITIVE_INFINITY;
  if (atMs > state.nowMs) state.nextPassAtMs = Math.min(state.nextPassAtMs, atMs);
  const grounds = atMs <= state.nowMs ? huntingGrounds(job, job.demand.total) : new Set<Queue>();
  if (grounds.size === 0 && state.preemptibleAttempts.size === 0) return false;

  const plan = new Eviction(state, job, grounds, holds).plan();
  if (!plan) return false;
  const { seats, victims } = plan;
  // What whole nodes and blocks take of its guarantee is known only now.
  const entitled = huntingGrounds(job, totalOf(seats)).size >= grounds.size;
  if (!entitled && victims.some((victim) => !victim.job.demand.preemptible)) return false;
  const stopped = victims.flatMap(({ attempts }) => attempts);
  const awaited = [...stopped, ...countedOn(state, job, seats)];
  if (awaited.length === 0) return false;

  if (stopped.length > 0)
    state.emit({ type: "job.preempting", job: job.record.id, victims: stopped.map(({ record }) => record.id) });
  for (const victim of victims) {
    stopAttempt(state, victim.attempts[0] as Attempt, "preemption");
    settle(state, victim.job);
  }
  pinRoom(
    state,
    job,
    { nodes: seats.map(({ node }) => node.name), victims: awaited.map(({ record }) => record.id) },
    seats,
  );
  settle(state, job);
  return true;
}

/**
 * Its victims have gone, and none of its nodes is merely away for the moment. One that can no longer be used is not
 * waited for, or it would keep bound work out of a window that has been granted since.
 */
function isReady(state: State, job: Job, room: Room, seats: Seat[]): boolean {
  if (seats.some((seat) => !seat.node.usable || windowInTheWay(job, seat, state.nowMs, () => true))) return true;
  return room.victims.every((id) => !state.attempts.has(id)) && seats.every(({ node }) => node.open);
}

/** Gives each room that is ready to the job that it was made for. If the gate refuses, the job waits like any other. */
export function occupyRooms(state: State): void {
  for (const job of [...state.jobsWithRooms]) {
    for (const [room, seats] of [...job.pins]) {
      if (!job.pins.has(room) || !isReady(state, job, room, seats)) continue;
      releaseRoom(state, job, room);
      const present = seats.map(({ node, shape }) => seatOn(node, shape));
      // A pod that was loaded with its room may not be placed until the bridge has reported it.
      if (!job.mayStart(state.nowMs) || !place(state, job, present)) settle(state, job);
    }
  }
}
