import { accumulate, excess, type Resources } from "../../model/base/resources.ts";
import type { Attempt } from "../state/live/attempt.ts";
import type { Job } from "../state/live/job.ts";
import type { Queue } from "../state/live/queue.ts";

/** Who may take from whom. Between two leaves, only the queues below their nearest common ancestor have a say. */

/** What is stopped together: one attempt, or all those of a job whose tasks stop together. */
export interface Victim {
  job: Job;
  attempts: Attempt[];
  total: Resources;
  /** Its latest attempt's id: higher is younger. */
  youth: number;
}

export function victimOf(attempt: Attempt): Victim {
  const { job } = attempt;
  const attempts = job.traits.together ? [...job.attempts] : [attempt];
  const total: Record<string, number> = {};
  for (const { record } of attempts) accumulate(total, record.resources);
  return { job, attempts, total, youth: (attempts.at(-1) as Attempt).record.id };
}

function guaranteesAnyOf({ guaranteed }: Queue, resources: Resources): boolean {
  return Object.keys(resources).some((name) => (resources[name] as number) > 0 && (guaranteed[name] ?? 0) > 0);
}

/**
 * The ancestors of a job's queue below which it may look for victims. On the way up to each, some queue guarantees
 * what the job asks for, and the job would take none beyond its guarantee; so nobody can take the capacity back.
 */
export function preemptionScope({ queue: leaf }: Job, total: Resources): Set<Queue> {
  const scope = new Set<Queue>();
  let guaranteed = false;
  for (const queue of leaf.lineage) {
    if (guaranteed) scope.add(queue);
    const relevant = guaranteesAnyOf(queue, total);
    if (queue.settings.preemption === "fence" || (relevant && excess(queue.firm, total, queue.guaranteed))) break;
    guaranteed ||= relevant;
  }
  return scope;
}

/** Whether a queue is above its guarantee in something that the victim holds, and would fall below it in nothing. */
function canSpare(queue: Queue, victim: Victim, taken: readonly Victim[]): boolean {
  if (!guaranteesAnyOf(queue, victim.total)) return true;
  const firm = { ...queue.firm };
  for (const { job, total } of taken) {
    if (!job.demand.preemptible && job.queue.lineage.includes(queue)) accumulate(firm, total, -1);
  }
  let above = false;
  for (const [name, floor] of Object.entries(queue.guaranteed)) {
    const [used, freed] = [firm[name] ?? 0, victim.total[name] ?? 0];
    if (freed === 0 || floor === 0 || used < floor) continue;
    if (used - freed < floor) return false;
    above = true;
  }
  return above;
}

/** Whether a job with this scope of preemption may stop `victim`, on top of those that it has `taken`. */
export function mayStop(asker: Job, scope: ReadonlySet<Queue>, victim: Victim, taken: readonly Victim[]): boolean {
  const { job, attempts } = victim;
  if (attempts.some(({ record }) => record.stopCause !== null || record.reservation !== null)) return false;
  if (job.controller.spared) return false;
  if (job.demand.preemptible) return true;
  if (job.demand.atMostOnce || job.queue === asker.queue || (job.app && job.app === asker.app)) return false;
  const { lineage } = job.queue;
  const shared = lineage.findIndex((queue) => asker.queue.lineage.includes(queue));
  if (!scope.has(lineage[shared] as Queue) || lineage.some(({ settings }) => settings.preemption === "disabled"))
    return false;
  return lineage.slice(0, shared).every((queue) => canSpare(queue, victim, taken));
}
