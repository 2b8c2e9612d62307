import type { Demand } from "./demand.ts";

const MOST_KEPT = 10_000;

/** One that is kept outlives its jobs, so it must be small. */
const LONGEST_KEY = 1_000;

/** Lets the many jobs that ask for the same thing hold one copy of it. A demand is replaced, and never changed. */
export class SharedDemands {
  private readonly byKey = new Map<string, Demand>();

  share(demand: Demand): Demand {
    if (demand.key.length > LONGEST_KEY) return demand;
    const known = this.byKey.get(demand.key);
    if (known?.copies === demand.copies) return known;
    if (this.byKey.size >= MOST_KEPT) this.byKey.clear();
    this.byKey.set(demand.key, demand);
    return demand;
  }
}
