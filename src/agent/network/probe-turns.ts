import type { Cancel } from "../../model/base/host.ts";
import { FairLimiter, limiterWithReserve } from "../../platform/fairness/fair-limiter.ts";

/** One user's probes on a node begin at least this far apart. */
const SPACING_MS = 2;

/** Shares the agent's time and descriptors among users' probes. One that waits is late, and has not failed. */
export class ProbeTurns {
  private readonly pace = new FairLimiter({ perUser: 1 });
  private readonly running: FairLimiter;

  constructor(mostAtOnce: number) {
    this.running = limiterWithReserve(mostAtOnce);
  }

  /** Runs `probe` in that user's turn. It has ended when it calls back, or is cancelled. */
  run(user: string, probe: (ended: () => void) => Cancel): Cancel {
    const abort = new AbortController();
    const { signal } = abort;
    const begin = async (): Promise<void> => {
      setTimeout(await this.pace.take(user, 1, signal), SPACING_MS).unref();
      const release = await this.running.take(user, 1, signal);
      if (signal.aborted) return release();
      const cancel = probe(release);
      signal.addEventListener("abort", () => {
        cancel();
        release();
      });
    };
    begin().catch((error) => {
      if (!signal.aborted) throw error;
    });
    return () => abort.abort();
  }
}
