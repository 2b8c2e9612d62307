import { fuelFor, PRICES } from "../../model/base/fuel.ts";
import { type Rests, Throttle } from "../state/throttle.ts";
import type { Advance } from "./selector.ts";

/** How many offers to one user may come to nothing in a pass before the rest are charged to them. */
const FREE_MISSES = 100;

/** Every other user's start and end calls for a pass, and would wait for the search. */
const RESTS: Rests = { factor: 50, longestMs: 60_000 };

/**
 * How deep a pass looks into each user's waiting work. Thousands of different jobs that cannot start would slow every
 * pass, so their owner pays for the search. While they rest, passes give up on them early. A pass that looks at all
 * their jobs follows when the rest is over, so each one that can start still does.
 */
export class SearchDepth {
  private readonly throttle: Throttle;
  private readonly misses = new Map<string, number>();
  private readonly cutShort = new Set<string>();

  constructor(fuelPerMs?: number) {
    this.throttle = new Throttle(fuelPerMs, RESTS);
  }

  notice(user: string, nowMs: number): void {
    this.throttle.notice(user, nowMs);
  }

  /** Makes an offer to one of a user's jobs, unless the pass has given up on that user. */
  offer(user: string, nowMs: number, offer: () => Advance | undefined): Advance | undefined {
    const misses = this.misses.get(user) ?? 0;
    if (misses >= FREE_MISSES && this.throttle.rests(user, nowMs)) {
      this.cutShort.add(user);
      return "next-submitter";
    }
    let step: Advance | undefined;
    const fuel = fuelFor(() => {
      step = offer();
    });
    if (step === "served") return step;
    this.misses.set(user, misses + 1);
    if (misses >= FREE_MISSES) this.throttle.charge(user, PRICES.offer + fuel);
    return step;
  }

  /** Returns when a pass is owed to those on whom this one gave up. */
  endPass(nowMs: number): number {
    const owedAtMs = this.throttle.readyAtMs([...this.cutShort]);
    this.throttle.endBatch(nowMs);
    this.misses.clear();
    this.cutShort.clear();
    return owedAtMs;
  }
}
