import { accumulate, type Resources } from "../../model/base/resources.ts";
import { type BookedAllocation, type Placement, type Sign, totalOf } from "../state/live/allocation.ts";
import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";

/** Every count of use is kept here. */

function chargeFirm(job: Job, resources: Resources, sign: Sign): void {
  if (!job.demand.preemptible) for (const queue of job.queue.lineage) accumulate(queue.firm, resources, sign);
}

export function chargeQuotas({ job, reservation, resources, stopping }: BookedAllocation, sign: Sign): void {
  if (reservation !== null) return;
  for (const quota of job.quotas) quota.charge("used", resources, sign);
  if (!stopping) chargeFirm(job, resources, sign);
}

export function markStopping(allocation: BookedAllocation, stopping: boolean): void {
  const { job, reservation, resources } = allocation;
  if (reservation === null && stopping !== allocation.stopping) chargeFirm(job, resources, stopping ? -1 : 1);
  allocation.stopping = stopping;
}

export function chargeAllocation(state: State, allocation: BookedAllocation, sign: Sign): void {
  const { node, resources, submitter } = allocation;
  node.book(allocation, sign);
  if (sign > 0) state.index.useChanged(node);
  else state.index.freed(node);
  chargeQuotas(allocation, sign);
  submitter?.charge(resources, sign);
}

/** Where past use counts, stores it before what the allocation's submitter holds changes. */
export function agePastUse(state: State, { job, reservation, submitter }: BookedAllocation): void {
  const halfLifeMs = job.queue.policy.usageHalfLifeMs;
  if (!halfLifeMs || !submitter || reservation !== null) return;
  submitter.age(halfLifeMs, state.nowMs);
  state.submitters.add(submitter.record);
}

export function chargeApplication(job: Job, sign: Sign): void {
  if (job.record.countsAsRunning) for (const quota of job.quotas) quota.countApplication(job.application, sign);
}

/** Has a job count against caps on running applications, or no longer. */
export function countAsRunning(state: State, job: Job, counts: boolean): void {
  if (job.record.countsAsRunning === counts) return;
  chargeApplication(job, -1);
  job.record.countsAsRunning = counts;
  chargeApplication(job, 1);
  if (!counts) state.passDue = true;
}

/** Sets quota aside for a nomination. */
export function earmark(job: Job, placements: readonly Placement[], sign: Sign): void {
  const total = totalOf(placements);
  for (const quota of job.quotas) quota.charge("earmarked", total, sign);
  chargeFirm(job, total, sign);
}
