import type { Cancel, Clock, Log } from "../../model/base/host.ts";
import type { FleetMember, FleetRecord } from "../../model/fleet/records.ts";
import type { ElasticSpec } from "../../model/fleet/spec.ts";
import type { Leader } from "../loop/leader.ts";
import type { ProvidedFleet, Provider } from "./providers/provider.ts";

/** Of creations, and of destructions. */
const MAX_AT_ONCE = 16;
const SWEEP_PAUSE_MS = { least: 1000, most: 60_000 };

/** How long a creation that an earlier leader may have begun is given to show in the list. */
const SETTLE_MS = 15_000;

export type ElasticRecord = FleetRecord & { spec: ElasticSpec };

export interface ProvisionerHost {
  clock: Clock;
  log: Log;
  providerFor(fleet: ProvidedFleet): Provider;
}

/** Makes one fleet's instances match its committed record, for one epoch, and tells the core what came of it. */
export class FleetReconciler {
  private readonly sinceMs: number;
  private readonly begun = new Set<string>();
  private readonly creating = new Set<string>();
  /** Members whose failure to go has been reported. */
  private readonly stuck = new Set<string>();
  private toDestroy = new Set<string>();
  private pauseMs = SWEEP_PAUSE_MS.least;
  /** Undefined while a sweep is under way. */
  private cancelSweep: Cancel | undefined;
  private sweepAgain = false;
  private stopped = false;

  constructor(
    public fleet: ElasticRecord,
    private readonly leader: Leader,
    private readonly host: ProvisionerHost,
  ) {
    this.sinceMs = host.clock.monotonicMs();
    this.sweepAfter(0);
    this.advance();
  }

  update(fleet: ElasticRecord): void {
    if (JSON.stringify(fleet.spec) !== JSON.stringify(this.fleet.spec)) this.sweepSoon();
    this.fleet = fleet;
    this.advance();
  }

  /** Commands under way run on: an instance that is half made is better joined than broken off. */
  stop(): void {
    this.stopped = true;
    this.cancelSweep?.();
  }

  private advance(): void {
    if (this.stopped) return;
    const toDestroy = new Set<string>();
    for (const { name, state, epoch } of this.fleet.members) {
      if (state === "destroying" && !this.creating.has(name)) toDestroy.add(name);
      if (state !== "joining") this.begun.delete(name);
      else if (epoch === this.leader.epoch && !this.begun.has(name) && this.creating.size < MAX_AT_ONCE)
        void this.create(name);
    }
    if ([...toDestroy].some((name) => !this.toDestroy.has(name))) this.sweepSoon();
    this.toDestroy = toDestroy;
  }

  private async create(name: string): Promise<void> {
    this.begun.add(name);
    this.creating.add(name);
    const outcome = await this.attempt((provider) => provider.create(name));
    this.creating.delete(name);
    if ("cause" in outcome) {
      this.logFailure(outcome.cause, name);
      this.leader.observe({ type: "instance-failed", name, cause: outcome.cause });
    }
    this.advance();
  }

  private sweepSoon(): void {
    this.pauseMs = SWEEP_PAUSE_MS.least;
    if (this.cancelSweep) this.sweepAfter(0);
    else this.sweepAgain = true;
  }

  private sweepAfter(delayMs: number): void {
    this.cancelSweep?.();
    if (this.stopped) return;
    this.cancelSweep = this.host.clock.after(delayMs, async () => {
      this.cancelSweep = undefined;
      this.sweepAgain = false;
      await this.sweep();
      if (this.sweepAgain) return this.sweepAfter(0);
      this.sweepAfter(this.pauseMs);
      this.pauseMs = Math.min(SWEEP_PAUSE_MS.most, 2 * this.pauseMs);
    });
  }

  /** Only the list says that an instance is gone: destroying may fail because it is, or succeed before it is. */
  private async sweep(): Promise<void> {
    const toDestroy = [...this.toDestroy];
    const causes = await this.destroy(toDestroy);
    if (this.stopped) return;
    const askedAtMs = this.host.clock.monotonicMs();
    const outcome = await this.attempt((provider) => provider.list());
    if ("cause" in outcome) {
      this.logFailure(outcome.cause);
      for (const name of toDestroy) this.reportStuck(name, outcome.cause);
      return;
    }
    const listed = new Set(outcome.value);
    for (const name of toDestroy) if (!listed.has(name)) this.reportGone(name);
    for (const [name, cause] of causes) {
      if (!listed.has(name)) continue;
      this.logFailure(cause, name);
      this.reportStuck(name, cause);
    }
    if (askedAtMs - this.sinceMs >= Math.min(SETTLE_MS, this.fleet.spec.joinTimeoutMs / 4)) this.settle(listed);
    for (const [name, cause] of await this.destroy(await this.unclaimed(listed))) this.logFailure(cause, name);
  }

  /** What an earlier leader ordered is never created by this one. If it does not exist, the core may order another. */
  private settle(listed: Set<string>): void {
    const isMissing = ({ name, state, epoch }: FleetMember): boolean =>
      state === "joining" && epoch !== this.leader.epoch && !listed.has(name);
    for (const { name } of this.fleet.members.filter(isMissing))
      this.leader.observe({
        type: "instance-failed",
        name,
        cause: `the server stopped while it was creating ${name}`,
      });
  }

  /** The record is read after the list, and under the lease, so that a deposed leader spares its successor's. */
  private async unclaimed(listed: Set<string>): Promise<string[]> {
    const { name, id, members } = this.fleet;
    const prefix = `${name}-${id}-`;
    const suspects = new Set(
      [...listed].filter((each) => each.startsWith(prefix) && /^\d+$/.test(each.slice(prefix.length))),
    );
    for (const member of members) suspects.delete(member.name);
    if (suspects.size === 0) return [];
    const fleets = await this.leader.read((reader) => reader.fleetRecords());
    if (!fleets.ok) return [];
    for (const member of fleets.value.flatMap((fleet) => fleet.members)) suspects.delete(member.name);
    const instances = [...suspects];
    if (instances.length > 0) this.host.log.warn({ fleet: name, instances }, "destroying unclaimed instances");
    return instances;
  }

  /** The causes of those that failed, by name. */
  private async destroy(names: string[]): Promise<Map<string, string>> {
    const causes = new Map<string, string>();
    const queue = names.values();
    const work = async (): Promise<void> => {
      for (const name of queue) {
        if (this.stopped) return;
        const outcome = await this.attempt((provider) => provider.destroy(name));
        if ("cause" in outcome) causes.set(name, outcome.cause);
      }
    };
    await Promise.all(names.slice(0, MAX_AT_ONCE).map(work));
    return causes;
  }

  /** Each report puts off the fleet's growth, and one instance that will not go must not stop that for ever. */
  private reportStuck(name: string, cause: string): void {
    if (this.stuck.has(name) && this.fleet.failure) return;
    this.stuck.add(name);
    this.leader.observe({ type: "instance-failed", name, cause });
  }

  private reportGone(name: string): void {
    this.stuck.delete(name);
    this.leader.observe({ type: "instance-gone", name });
  }

  private async attempt<Value>(
    call: (provider: Provider) => Promise<Value>,
  ): Promise<{ value: Value } | { cause: string }> {
    try {
      return { value: await call(this.host.providerFor(this.fleet)) };
    } catch (error) {
      return { cause: (error as Error).message };
    }
  }

  private logFailure(cause: string, instance?: string): void {
    this.host.log.warn({ fleet: this.fleet.name, instance, reason: cause }, "a fleet's provider failed");
  }
}
