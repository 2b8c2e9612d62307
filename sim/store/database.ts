import {
  type Commit,
  type LeaderStore,
  type LeaseHolder,
  type LeaseOutcome,
  StoreError,
} from "../../src/store/store.ts";
import type { Program } from "../engine/machine.ts";
import type { World } from "../world/world.ts";
import { prune } from "./history.ts";
import { Tables } from "./tables.ts";

type Mishap = "fails" | "reply-lost" | "lands-late";

/** The virtual store: its lease, and all that can go wrong on the way there and back. */
export class Database {
  readonly tables = new Tables();
  epoch = 0;
  leaseholder: Program | undefined;
  leasedAtMs = 0;
  awayUntilMs = 0;
  fullUntilMs = 0;
  /** How far the time that it tells is wrong. */
  skewMs = 0;
  /** SQLite has none. */
  hasClock = true;
  private holder: LeaseHolder | null = null;
  private expiresAtMs = 0;

  constructor(private readonly world: World) {}

  ledgerFor(server: Program): LeaderStore {
    const { tables } = this;
    return {
      acquire: (holder, leaseMs) => this.call(server, () => this.acquire(server, holder, leaseMs)),
      renew: (epoch, leaseMs) => this.call(server, () => this.extend(epoch, leaseMs)),
      release: (epoch) => this.call(server, () => void this.extend(epoch, 0)),
      load: () => this.call(server, () => tables.snapshot()),
      loadPast: (query) => this.call(server, () => tables.recall(query)),
      content: (hash) => this.call(server, () => tables.contents.get(hash)),
      commit: (epoch, live) => {
        const commit = tables.detach(live);
        return this.call(server, (mishap) => this.commit(server, epoch, commit, mishap), true);
      },
      prune: (epoch, { historyBeforeMs }) =>
        this.call(server, () => {
          this.fence(epoch);
          for (const check of this.world.checks) check.pruned?.(historyBeforeMs);
          const attempts = prune(tables, historyBeforeMs);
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

  private acquire(server: Program, holder: LeaseHolder, leaseMs: number): LeaseOutcome {
    const { nowMs } = this.world.agenda;
    const expiresInMs = this.expiresAtMs - nowMs;
    if (expiresInMs > 0 && this.holder?.id !== holder.id) return { held: false, leader: this.holder, expiresInMs };
    if (this.holder && this.holder.url !== holder.url) this.world.count("another server takes over");
    this.holder = holder;
    this.leaseholder = server;
    this.leasedAtMs = nowMs;
    this.extend(++this.epoch, leaseMs);
    this.world.note(holder.url, `takes the lease, in epoch ${this.epoch}`);
    for (const check of this.world.checks) check.leased?.(server, this.epoch);
    return {
      held: true,
      epoch: this.epoch,
      databaseMs: this.hasClock ? this.world.trueTimeMs + this.skewMs : undefined,
    };
  }

  private extend(epoch: number, leaseMs: number): boolean {
    if (epoch === this.epoch) this.expiresAtMs = this.world.agenda.nowMs + leaseMs;
    return epoch === this.epoch;
  }

  private fence(epoch: number): void {
    if (epoch !== this.epoch) throw new StoreError("fenced", "another server has taken over");
  }

  private commit(server: Program, epoch: number, commit: Commit, mishap: Mishap | undefined): void {
    const { world } = this;
    if (epoch < this.epoch) world.count("a deposed leader's commit is fenced");
    this.fence(epoch);
    if (this.fullUntilMs > world.agenda.nowMs) {
      world.count("the disk is full");
      throw new StoreError("full", "the disk is full");
    }
    if (mishap === "reply-lost") world.count("a commit succeeds and reports failure");
    if (mishap === "lands-late") world.count("a commit lands after its failure was reported");
    world.record(server, epoch, commit);
  }

  private mishapFor(server: Program): Mishap | undefined {
    const { agenda, random, hazards } = this.world;
    if (Math.max(this.awayUntilMs, server.machine.isolatedUntilMs) > agenda.nowMs) return "fails";
    if (!random.chance(hazards.storeFails)) return undefined;
    const mishap = random.oneOf<Mishap>("fails", "reply-lost", "lands-late");
    this.world.note("fault", `a call from ${server.machine.name} to the store: ${mishap}`);
    return mishap;
  }

  private travelMs(): number {
    const { world } = this;
    if (!world.random.chance(world.hazards.storeLags)) return world.latencyMs();
    const lagMs = world.random.int(50, 4000);
    world.disturb(lagMs, `the store lags by ${lagMs} ms`);
    return lagMs;
  }

  /** What has been sent is carried out even if the server has died since, which then hears nothing. */
  private call<T>(server: Program, operation: (mishap?: Mishap) => T, commits = false): Promise<T> {
    const { agenda, random } = this.world;
    const mishap = this.mishapFor(server);
    if (mishap === "fails" && commits) this.world.count("a commit fails");
    return new Promise((resolve, reject) => {
      const carryOut = (): void => {
        try {
          const value = operation(mishap);
          if (!mishap) agenda.after(this.travelMs(), server, () => resolve(value));
        } catch (error) {
          if (!(error instanceof StoreError)) throw error;
          if (!mishap) agenda.after(this.travelMs(), server, () => reject(error));
        }
      };
      if (mishap !== "fails")
        agenda.after(mishap === "lands-late" ? random.int(20, 200) : this.travelMs(), null, carryOut);
      if (mishap) agenda.after(20, server, () => reject(new StoreError("unavailable", "the store did not answer")));
    });
  }
}
