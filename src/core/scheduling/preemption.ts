import type { Nomination } from "../../model/records/job.ts";
import { quotaInTheWay, windowInTheWay } from "../allocation/rules.ts";
import { type Placement, placementOn, totalOf } from "../state/live/allocation.ts";
import type { Attempt } from "../state/live/attempt.ts";
import type { Job } from "../state/live/job.ts";
import type { Queue } from "../state/live/queue.ts";
import type { State } from "../state/state.ts";
import { preemptionScope } from "./entitlement.ts";
import { type Executor, place } from "./gate.ts";
import type { Holds } from "./holds.ts";
import { dropNomination, nominate } from "./nominations.ts";
import { VictimSearch } from "./victim-search.ts";

const MOST_NOMINATIONS_PER_JOB = 256;

/** False only if no waiting job could have a victim: no queue with work is below a guarantee, and nobody volunteers. */
export function anyoneMayPreempt(state: State): boolean {
  if (state.attempts.preemptible.size > 0) return true;
  for (const { jobs, firm, guaranteed } of state.queues.preempts ? state.queues.all() : []) {
    for (const name in guaranteed) if (jobs > 0 && (firm[name] ?? 0) < (guaranteed[name] as number)) return true;
  }
  return false;
}

function neverPreempts({ demand }: Job): boolean {
  return demand.parts[0]?.shape.kube?.neverPreempts === true;
}

/** When a job may first take from other queues, if its queue is below its guarantee. */
export function preemptsAtMs(state: State, job: Job): number | undefined {
  if (!state.queues.preempts || neverPreempts(job) || preemptionScope(job, job.demand.total).size === 0)
    return undefined;
  return job.queuedAtMs + job.queue.policy.preemptionDelayMs;
}

/** Those already on their way out that a nomination counts on: on its nodes, or under a quota that it needs. */
function countedOn(state: State, job: Job, placements: Placement[]): Attempt[] {
  const needsQuota = quotaInTheWay(job, totalOf(placements)) !== undefined;
  const nodes = new Set(placements.map(({ node }) => node));
  const sharesQuota = (other: Job): boolean => other.quotas.some((quota) => quota.capped && job.quotas.includes(quota));
  return [...state.attempts.leaving].filter(
    (attempt) => nodes.has(attempt.node) || (needsQuota && sharesQuota(attempt.job)),
  );
}

/** Stops other work for a blocked job, if that is allowed and would let it start, and nominates it for the nodes. */
export function preemptFor(state: State, executor: Executor, job: Job, holds: Holds): boolean {
  if (neverPreempts(job)) return false;
  // Where such a job may go next depends on where it went last, so it has one nomination at a time.
  if (
    job.record.nominations.length === (job.traits.comparesResults ? 1 : MOST_NOMINATIONS_PER_JOB) ||
    !state.index.couldHost(job.demand)
  )
    return false;
  const atMs = preemptsAtMs(state, job) ?? Number.POSITIVE_INFINITY;
  if (atMs > state.nowMs) state.nextPassAtMs = Math.min(state.nextPassAtMs, atMs);
  const scope = atMs <= state.nowMs ? preemptionScope(job, job.demand.total) : new Set<Queue>();
  if (scope.size === 0 && state.attempts.preemptible.size === 0) return false;

  const plan = new VictimSearch(state, job, scope, holds).plan();
  if (!plan) return false;
  const { placements, victims } = plan;
  // What whole nodes and blocks take of its guarantee is known only now.
  const entitled = preemptionScope(job, totalOf(placements)).size >= scope.size;
  if (!entitled && victims.some((victim) => !victim.job.demand.preemptible)) return false;
  const stopped = victims.flatMap(({ attempts }) => attempts);
  const awaited = [...stopped, ...countedOn(state, job, placements)];
  if (awaited.length === 0) return false;

  if (stopped.length > 0)
    state.emit({ type: "job.preempting", job: job.record.id, victims: stopped.map(({ record }) => record.id) });
  for (const victim of victims) {
    victim.job.controller.stop(victim.attempts[0] as Attempt, "preemption");
    executor.settle(victim.job);
  }
  nominate(
    state,
    job,
    { nodes: placements.map(({ node }) => node.name), victims: awaited.map(({ record }) => record.id) },
    placements,
  );
  executor.settle(job);
  return true;
}

/**
 * Its victims have gone, and none of its nodes is merely away for the moment. One that can no longer be used is not
 * waited for, or it would keep bound work out of a window that has been granted since.
 */
function isReady(state: State, job: Job, nomination: Nomination, placements: Placement[]): boolean {
  if (placements.some((placement) => !placement.node.usable || windowInTheWay(job, placement, state.nowMs, () => true)))
    return true;
  return nomination.victims.every((id) => !state.attempts.has(id)) && placements.every(({ node }) => node.open);
}

/** Gives each nomination that is ready to the job that it was made for. If the gate refuses, the job waits like any other. */
export function startNominated(state: State, executor: Executor): void {
  for (const job of [...state.jobs.nominated]) {
    for (const [nomination, placements] of [...job.nominations]) {
      if (!job.nominations.has(nomination) || !isReady(state, job, nomination, placements)) continue;
      dropNomination(state, job, nomination);
      const present = placements.map(({ node, shape }) => placementOn(node, shape));
      // Its kind may withhold a job that was loaded with a nomination.
      if (!job.mayStart(state.nowMs) || !place(state, executor, job, present)) executor.settle(job);
    }
  }
}
