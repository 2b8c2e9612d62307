import type { Clock } from "../../model/base/host.ts";
import type { AttemptId } from "../../model/base/ids.ts";
import type { Route } from "../../model/records/service.ts";

export type Target = Route["replicas"][number];

/** How long a replica that failed a request is passed over, while there are others. */
const SUSPECT_MS = 5_000;

interface Load {
  requests: number;
  lastPick: number;
  suspectUntilMs: number;
}

/** The requests that are under way to each replica. */
export class ReplicaLoads {
  private readonly loads = new Map<AttemptId, Load>();
  private retiring = new Set<AttemptId>();
  private picks = 0;

  /** `quiet` hears of each retiring replica once it has no request left. */
  constructor(
    private readonly clock: Clock,
    private readonly quiet: (attempt: AttemptId) => void,
  ) {}

  /** Books the one with the fewest requests, and of those the one that has waited longest for its turn. */
  take(replicas: Target[]): Target | undefined {
    const nowMs = this.clock.monotonicMs();
    const suspect = (load: Load): number => Number(load.suspectUntilMs > nowMs);
    const order = (a: Load, b: Load): number =>
      suspect(a) - suspect(b) || a.requests - b.requests || a.lastPick - b.lastPick;
    let best: { target: Target; load: Load } | undefined;
    for (const target of replicas) {
      const load = this.loads.get(target.attempt) ?? { requests: 0, lastPick: 0, suspectUntilMs: 0 };
      if (!best || order(load, best.load) < 0) best = { target, load };
    }
    if (!best) return undefined;
    best.load.requests++;
    best.load.lastPick = ++this.picks;
    this.loads.set(best.target.attempt, best.load);
    return best.target;
  }

  release({ attempt }: Target, failed: boolean): void {
    const load = this.loads.get(attempt) as Load;
    if (failed) load.suspectUntilMs = this.clock.monotonicMs() + SUSPECT_MS;
    if (--load.requests === 0 && this.retiring.has(attempt)) this.quiet(attempt);
  }

  /** Takes the routes by which requests are sent from now on. */
  follow(routes: Route[]): void {
    const serving = new Set(routes.flatMap((route) => route.replicas.map(({ attempt }) => attempt)));
    for (const [attempt, { requests }] of this.loads) {
      if (requests === 0 && !serving.has(attempt)) this.loads.delete(attempt);
    }
    this.retiring = new Set(routes.flatMap((route) => route.retiring));
    for (const attempt of this.retiring) if (!this.loads.has(attempt)) this.quiet(attempt);
  }
}
