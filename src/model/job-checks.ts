import type { JobSpec } from "./job-spec.ts";
import { LIMITS } from "./limits.ts";
import { parseRanges } from "./ranges.ts";
import { InputError } from "./refusal.ts";

/** How many nodes a gang needs, or null for a job that is no gang. */
export function gangSize(spec: JobSpec): number | null {
  return spec.groups ? spec.groups.reduce((total, group) => total + group.nodes, 0) : (spec.nodes ?? null);
}

export function isArray(spec: JobSpec): boolean {
  return spec.array !== undefined || spec.items !== undefined;
}

function contradiction(spec: JobSpec): string | undefined {
  const commands = spec.groups?.map((group) => group.command ?? spec.command) ?? [spec.command];
  const nodes = gangSize(spec) ?? 1;
  if (commands.some((command) => !command?.[0])) return "the job has no command";
  if (spec.array !== undefined && spec.items) return "give either an array of indices or a list of items, not both";
  if (spec.groups && spec.nodes !== undefined) return "give either nodes or groups, not both";
  if (nodes > 1 && isArray(spec)) return "an array's tasks run on one node each; submit each gang as a job of its own";
  if (nodes > LIMITS.nodesPerGang) return `a gang may have at most ${LIMITS.nodesPerGang} nodes, not ${nodes}`;
  if (spec.preemptible && spec.atMostOnce) return "a preemptible job is requeued, so it cannot be at-most-once";
  if (spec.preemptible && spec.reservation) return "a job bound to a reservation cannot be preemptible";
  return undefined;
}

/** What no single field can show to be wrong. */
export function checkJobSpec(spec: JobSpec): void {
  const problem = contradiction(spec);
  if (problem) throw new InputError(problem);
  if (spec.array !== undefined) parseRanges(spec.array);
}
