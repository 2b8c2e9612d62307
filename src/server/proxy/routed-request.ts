import type { Clock } from "../../model/base/host.ts";
import { formatDuration } from "../../model/base/quantities.ts";
import { ok, type Result, refuse } from "../../model/base/refusal.ts";
import type { Route } from "../../model/records/service.ts";
import type { ReplicaLoads, Target } from "./loads.ts";
import type { RouteTable } from "./route-table.ts";

/** How long a request waits for a replica that it can reach. */
const HOLD_MS = 60_000;

const RETRY_PAUSE_MS = { first: 20, most: 1_000 };

interface RoutingHost {
  table: RouteTable;
  loads: ReplicaLoads;
  clock: Clock;
  ended(): void;
}

/** Finds replicas for one request to a service. The request has at most one at a time. */
export class RoutedRequest {
  /** Has it look again, if it is waiting. */
  wake = (): void => {};
  private readonly deadlineMs: number;
  private target: Target | undefined;
  private pauseMs = 0;
  private ended = false;

  constructor(
    private readonly service: Pick<Route, "job" | "name">,
    private readonly host: RoutingHost,
  ) {
    this.deadlineMs = host.clock.monotonicMs() + HOLD_MS;
  }

  /** Waits for a replica. Asking again says that the last one failed, and how. */
  async next(failure?: string): Promise<Result<Target>> {
    const { host } = this;
    const { job, name } = this.service;
    if (this.target) {
      this.leave(true);
      await this.wait(this.pauseMs);
      this.pauseMs = Math.min(RETRY_PAUSE_MS.most, 2 * this.pauseMs || RETRY_PAUSE_MS.first);
    }
    for (;;) {
      const found = host.table.find(name);
      if (!found.ok) return found;
      // Another service may have taken the name, and the request was let in to the first.
      if (found.value.job !== job) return refuse("not_found", `the service ${name} has ended`);
      const { wanted, settings, replicas } = found.value;
      const leftMs = this.deadlineMs - host.clock.monotonicMs();
      if (this.ended || leftMs <= 0) return refuse("unavailable", timeoutMessage(name, failure));
      if (wanted === 0 && !settings.scaling) return refuse("unavailable", `${name} is scaled to no replicas`);
      this.target = host.loads.take(replicas);
      if (this.target) return ok(this.target);
      await this.wait(leftMs);
    }
  }

  /** The request has been answered to its end, or its caller has left. */
  end(): void {
    this.ended = true;
    this.leave(false);
    this.wake();
    this.host.ended();
  }

  private leave(failed: boolean): void {
    if (this.target) this.host.loads.release(this.target, failed);
    this.target = undefined;
  }

  private wait(maxMs: number): Promise<void> {
    return new Promise((resolve) => {
      const cancel = this.host.clock.after(maxMs, resolve);
      this.wake = (): void => {
        cancel();
        resolve();
      };
    });
  }
}

function timeoutMessage(name: string, failure: string | undefined): string {
  const hold = formatDuration(HOLD_MS);
  return failure === undefined
    ? `no replica of ${name} was ready within ${hold}; \`berth why ${name}\` tells its owner why`
    : `no replica of ${name} could be reached within ${hold}: ${failure}`;
}
