import { accumulate, type Resources } from "../../model/base/resources.ts";
import { type Seat, totalOf } from "../state/live/demand.ts";
import type { Attempt, Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";

/** Every count of use is kept here. Each function takes 1 to charge and -1 to release, so the two cannot differ. */
export type Sign = 1 | -1;

function chargeFirm(job: Job, resources: Resources, sign: Sign): void {
  if (!job.demand.preemptible) for (const queue of job.queue.lineage) accumulate(queue.firm, resources, sign);
}

export function chargeQuotas({ job, record }: Attempt, sign: Sign): void {
  if (record.reservation !== null) return;
  for (const quota of job.quotas) quota.charge("used", record.resources, sign);
  if (record.stopCause === null) chargeFirm(job, record.resources, sign);
}

export function chargeSeat(job: Job, sign: Sign): void {
  if (job.record.seated) for (const quota of job.quotas) quota.countSeat(job.application, sign);
}

export function earmark(job: Job, seats: readonly Seat[], sign: Sign): void {
  const total = totalOf(seats);
  for (const quota of job.quotas) quota.charge("earmarked", total, sign);
  chargeFirm(job, total, sign);
}

export function chargeAttempt(state: State, attempt: Attempt, sign: Sign): void {
  const { job, node, record, submitter } = attempt;
  const member = <T>(set: Set<T>, item: T): unknown => (sign > 0 ? set.add(item) : set.delete(item));
  if (sign > 0) state.attempts.set(record.id, attempt);
  else state.attempts.delete(record.id);
  member(job.attempts, attempt);
  member(node.attempts, attempt);
  if (job.demand.preemptible) member(state.preemptibleAttempts, attempt);
  if (sign < 0 || record.stopCause === "preemption") member(state.leaving, attempt);

  accumulate(node.free, record.resources, -sign);
  for (const gpu of record.gpus) member(node.busyGpus, gpu);
  for (const port of record.ports) member(node.busyPorts, port);
  if (sign > 0) state.index.relevel(node);
  else state.index.gainedRoom(node);

  chargeQuotas(attempt, sign);
  if (!submitter) return;
  submitter.charge(record, sign);
  for (const queue of job.queue.lineage) queue.lastServed = Math.max(queue.lastServed, record.id);
}

/** Where past use counts, stores it before what the attempt's submitter holds changes. */
export function agePastUse(state: State, { job, record, submitter }: Attempt): void {
  const halfLifeMs = job.queue.policy.usageHalfLifeMs;
  if (!halfLifeMs || !submitter || record.reservation !== null) return;
  submitter.age(halfLifeMs, state.nowMs);
  state.outbox.standings.add(submitter.standing);
}
