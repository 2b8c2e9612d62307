import { InputError } from "../base/refusal.ts";
import type { Plan } from "./graph.ts";

const SEARCH_PER_CALL = 50;
const SEARCH_AT_LEAST = 1_000_000;

/**
 * Gives a test of whether the call at `earlier` has always ended when the one at `slot` starts. In a graph, ask in the
 * plan's sorted order: each answer then shortens the later searches, whose total is bounded.
 */
export function upstreamTest(plan: Plan): (earlier: number, slot: number) => boolean {
  const { calls, needs, sorted, stageStarts } = plan;
  if (sorted.length === 0) return (earlier, slot) => earlier < (stageStarts[slot] as number);
  const rank = new Int32Array(calls.length);
  for (const [position, slot] of sorted.entries()) rank[slot] = position;
  const known = new Set<number>();
  const pair = (earlier: number, slot: number): number => earlier * calls.length + slot;
  for (const [slot, named] of needs.entries()) for (const need of named) known.add(pair(need, slot));
  let searchLeft = SEARCH_AT_LEAST + SEARCH_PER_CALL * (calls.length + known.size);

  return (earlier, slot) => {
    const reached = new Set([slot]);
    for (const at of reached) {
      if (known.has(pair(earlier, at))) {
        known.add(pair(earlier, slot));
        return true;
      }
      for (const need of needs[at] as number[]) {
        if (--searchLeft < 0) throw new InputError("too many steps refer far back; make each depend on what it uses");
        if ((rank[need] as number) > (rank[earlier] as number)) reached.add(need);
      }
    }
    return false;
  };
}
