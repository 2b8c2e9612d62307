import {
  type Commit,
  type LeaderStore,
  type LeaseHolder,
  type LeaseOutcome,
  StoreError,
} from "../../src/store/store.ts";
import type { Process } from "../engine/machine.ts";
import type { Simulation } from "../engine/simulation.ts";
import { type Decision, decisionOf } from "./decision.ts";
import { prune } from "./history.ts";
import { copy, Tables } from "./tables.ts";

type CallFault = "fails" | "reply-lost" | "lands-late";

export interface StoreObserver {
  /** The tables already show it. */
  committed?(decision: Decision): void;
  leased?(server: Process, epoch: number): void;
  /** A leader has what ended before this instant deleted. */
  pruned?(beforeMs: number): void;
}

/** The virtual store: its lease, and all that can go wrong on the way there and back. */
export class Database {
  readonly tables = new Tables();
  epoch = 0;
  leaseholder: Process | undefined;
  leasedAtMs = 0;
  awayUntilMs = 0;
  fullUntilMs = 0;
  /** How far the time that it tells is wrong. */
  skewMs = 0;
  /** SQLite has none. */
  hasClock = true;
  private holder: LeaseHolder | null = null;
  private expiresAtMs = 0;

  constructor(private readonly world: Simulation<StoreObserver>) {}

  storeFor(server: Process): LeaderStore {
    const { tables } = this;
    return {
      acquire: (holder, leaseMs) => this.call(server, () => this.acquire(server, holder, leaseMs)),
      renew: (epoch, leaseMs) => this.call(server, () => this.extend(epoch, leaseMs)),
      release: (epoch) => this.call(server, () => void this.extend(epoch, 0)),
      load: () => this.call(server, () => tables.snapshot()),
      loadPast: (query) => this.call(server, () => tables.loadPast(query)),
      content: (hash) => this.call(server, () => tables.contents.get(hash)),
      commit: (epoch, live) => {
        // The core goes on changing its records while the commit is on its way.
        const commit = copy(live);
        return this.call(server, (fault) => this.commit(server, epoch, commit, fault), true);
      },
      prune: (epoch, { historyBeforeMs, requestsBeforeMs }) =>
        this.call(server, () => {
          this.fence(epoch);
          for (const observer of this.world.observers) observer.pruned?.(historyBeforeMs);
          const attempts = prune(tables, historyBeforeMs, requestsBeforeMs);
          if (attempts.length > 0) this.world.count("history is pruned");
          return { more: false, attempts };
        }),
    };
  }

  /** As if a backup of this instant were restored. No server may be running. */
  restore(): void {
    this.tables.incarnation = `restored in epoch ${++this.epoch}`;
    this.expiresAtMs = 0;
  }

  private acquire(server: Process, holder: LeaseHolder, leaseMs: number): LeaseOutcome {
    const { nowMs } = this.world.clock;
    const expiresInMs = this.expiresAtMs - nowMs;
    if (expiresInMs > 0 && this.holder?.id !== holder.id) return { held: false, leader: this.holder, expiresInMs };
    if (this.holder && this.holder.url !== holder.url) this.world.count("another server takes over");
    this.holder = holder;
    this.leaseholder = server;
    this.leasedAtMs = nowMs;
    this.extend(++this.epoch, leaseMs);
    this.world.note(holder.url, `takes the lease, in epoch ${this.epoch}`);
    for (const observer of this.world.observers) observer.leased?.(server, this.epoch);
    return {
      held: true,
      epoch: this.epoch,
      databaseMs: this.hasClock ? this.world.trueTimeMs + this.skewMs : undefined,
    };
  }

  private extend(epoch: number, leaseMs: number): boolean {
    if (epoch === this.epoch) this.expiresAtMs = this.world.clock.nowMs + leaseMs;
    return epoch === this.epoch;
  }

  private fence(epoch: number): void {
    if (epoch !== this.epoch) throw new StoreError("fenced", "another server has taken over");
  }

  private commit(server: Process, epoch: number, commit: Commit, fault: CallFault | undefined): void {
    const { world } = this;
    if (epoch < this.epoch) world.count("a deposed leader's commit is fenced");
    this.fence(epoch);
    if (this.fullUntilMs > world.clock.nowMs) {
      world.count("the disk is full");
      throw new StoreError("full", "the disk is full");
    }
    if (commit.attempts.some(({ job }) => !job)) throw new StoreError("unavailable", "an attempt must have a job");
    if (fault === "reply-lost") world.count("a commit succeeds and reports failure");
    if (fault === "lands-late") world.count("a commit lands after its failure was reported");
    const decision = decisionOf(this.tables, server, epoch, commit);
    this.tables.write(commit);
    world.note(server.machine.name, commit);
    for (const observer of world.observers) observer.committed?.(decision);
  }

  private faultFor(server: Process): CallFault | undefined {
    const { clock, random, faultRates } = this.world;
    if (Math.max(this.awayUntilMs, server.machine.isolatedUntilMs) > clock.nowMs) return "fails";
    if (!random.chance(faultRates.storeFails)) return undefined;
    const fault = random.oneOf<CallFault>("fails", "reply-lost", "lands-late");
    this.world.note("fault", `a call from ${server.machine.name} to the store: ${fault}`);
    return fault;
  }

  private travelMs(): number {
    const { world } = this;
    if (!world.random.chance(world.faultRates.storeLags)) return world.latencyMs();
    const lagMs = world.random.int(50, 4000);
    world.disturb(lagMs, `the store lags by ${lagMs} ms`);
    return lagMs;
  }

  /** What has been sent is carried out even if the server has died since, which then hears nothing. */
  private call<T>(server: Process, operation: (fault?: CallFault) => T, commits = false): Promise<T> {
    const { clock, random } = this.world;
    const fault = this.faultFor(server);
    if (fault === "fails" && commits) this.world.count("a commit fails");
    return new Promise((resolve, reject) => {
      const carryOut = (): void => {
        try {
          const value = operation(fault);
          if (!fault) clock.after(this.travelMs(), server, () => resolve(value));
        } catch (error) {
          if (!(error instanceof StoreError)) throw error;
          if (!fault) clock.after(this.travelMs(), server, () => reject(error));
        }
      };
      if (fault !== "fails")
        clock.after(fault === "lands-late" ? random.int(20, 200) : this.travelMs(), null, carryOut);
      if (fault) clock.after(20, server, () => reject(new StoreError("unavailable", "the store did not answer")));
    });
  }
}
