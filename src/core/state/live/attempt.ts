import { accumulate, sum } from "../../../model/base/resources.ts";
import type { Missing } from "../../../model/base/results.ts";
import type { AttemptState } from "../../../model/base/states.ts";
import type { AttemptReason, AttemptRecord } from "../../../model/records/attempt.ts";
import type { Verdict } from "../../../model/records/job.ts";
import type { ExitReport } from "../../../model/wire/protocol.ts";
import type { BookedAllocation } from "./allocation.ts";
import type { Demand } from "./demand.ts";
import type { Job } from "./job.ts";
import type { Node } from "./node.ts";
import type { Reservation } from "./reservation.ts";

export interface Attempt {
  readonly record: AttemptRecord;
  readonly job: Job;
  readonly node: Node;
  /** What it was placed for, with any change to its time limit since. */
  demand: Demand;
  /** What it runs in. */
  readonly allocation: BookedAllocation;
}

export function attemptOf(record: AttemptRecord, allocation: BookedAllocation): Attempt {
  const { job, node } = allocation;
  return { record, job, node, demand: job.demand, allocation };
}

/** An attempt whose processes are gone, and of whose results its node still has some that the store lacks. */
export interface Retained {
  readonly record: AttemptRecord;
  readonly node: Node;
  /** Set while its end waits for the uploads. */
  waiting: Attempt | null;
  /** By part, as the node last told. It is not stored. */
  readonly sentBytes: Map<Missing, number>;
}

export type Exit = Pick<ExitReport, "ending"> & Partial<ExitReport>;

/** How an attempt ended, and what that would mean for its task if nothing ran out. */
export interface AttemptOutcome {
  state: AttemptState;
  reason: AttemptReason | null;
  verdict: Verdict;
}

export function limitEndMs({ demand, record }: Attempt): number {
  return record.placedAtMs + demand.limitMs;
}

export function isBoundTo({ record }: Attempt, reservations: readonly Reservation[]): boolean {
  return record.reservation !== null && reservations.some((other) => other.record.id === record.reservation);
}

export function plannedEndMs({ demand, record }: Attempt): number {
  return Math.min(record.placedAtMs + demand.plannedMs, record.stopBy?.killAtMs ?? Number.POSITIVE_INFINITY);
}

/** It will not end by itself, so its resources are not to be waited for. */
export function staysForGood({ job, record }: Attempt): boolean {
  return job.traits.longRunning && !record.stopBy && !record.stopCause;
}

/**
 * The resources that jobs compete for on a node: a reservation's claim for those bound to it, and the whole
 * node for the rest. Preemptible work is left out, since it goes as soon as it is in the way.
 */
export function competitionOn(
  node: Node,
  own: Reservation | null,
): { free: Record<string, number>; rivals: Attempt[] } {
  const free = { ...node.free };
  if (own) accumulate(free, sum(own.claimOn(node), node.capacity, -1));
  const rivals: Attempt[] = [];
  for (const attempt of node.attempts) {
    if (own ? !isBoundTo(attempt, [own]) : attempt.demand.preemptible) accumulate(free, attempt.record.resources);
    else if (!staysForGood(attempt)) rivals.push(attempt);
  }
  return { free, rivals };
}
