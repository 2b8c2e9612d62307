import type { Cancel, Clock } from "../../model/base/host.ts";
import { type LeaderStore, StoreError } from "../../store/store.ts";

interface LeaseHost {
  store: Pick<LeaderStore, "renew" | "release">;
  clock: Clock;
  settings: { leaseMs: number };
}

/** Keeps one epoch's lease renewed. Safety does not rest on this: every commit checks the epoch in the store. */
export class Lease {
  private cancelRenewal: Cancel | undefined;
  private renewal: Promise<void> | undefined;
  private over = false;

  constructor(
    private readonly host: LeaseHost,
    readonly epoch: number,
    /** When the last successful renewal was asked for. The store counts from later than that. */
    private renewedAtMs: number,
    private readonly lost: (error: unknown) => void,
  ) {
    this.renewLater();
  }

  /** Resolves if no other server can have taken over yet, asking the store only when the clock leaves a doubt. */
  async confirm(): Promise<void> {
    const { clock, settings } = this.host;
    const askedAtMs = clock.monotonicMs();
    while (askedAtMs - this.renewedAtMs >= settings.leaseMs && !this.over) await this.renew();
    if (this.over) throw new StoreError("unavailable", "this server no longer has the lease");
  }

  /** The same by the store's word alone, since a clock that has slept knows of no doubt. */
  async prove(): Promise<void> {
    await this.renewal;
    if (!this.over) await this.renew();
    await this.confirm();
  }

  abandon(): void {
    this.over = true;
    this.cancelRenewal?.();
  }

  /** Lets a standby take over at once. If the store cannot be told, the lease runs out by itself. */
  async release(): Promise<void> {
    this.abandon();
    await this.renewal;
    await this.host.store.release(this.epoch).catch(() => undefined);
  }

  private renewLater(): void {
    this.cancelRenewal?.();
    if (!this.over) this.cancelRenewal = this.host.clock.after(this.host.settings.leaseMs / 4, () => void this.renew());
  }

  private renew(): Promise<void> {
    this.renewal ??= this.askStore().finally(() => {
      this.renewal = undefined;
    });
    return this.renewal;
  }

  private async askStore(): Promise<void> {
    const { store, clock, settings } = this.host;
    const askedAtMs = clock.monotonicMs();
    try {
      if (!(await store.renew(this.epoch, settings.leaseMs)))
        throw new StoreError("fenced", "another server has taken over");
      this.renewedAtMs = askedAtMs;
      this.renewLater();
    } catch (error) {
      this.abandon();
      this.lost(error);
    }
  }
}
