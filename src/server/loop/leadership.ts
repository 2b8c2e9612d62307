import { Cluster } from "../../core/cluster.ts";
import type { BootClock, Cancel, Log } from "../../model/base/host.ts";
import { AWAITING_CLOCK, refuse } from "../../model/base/refusal.ts";
import { sha256 } from "../../platform/hash.ts";
import { type LeaderStore, type LeaseHolder, StoreError } from "../../store/store.ts";
import { ClusterTime, type Probation } from "./cluster-time.ts";
import { CommitLoop, type LoopOptions, refusalFor } from "./commit-loop.ts";
import type { Leadership, Role } from "./leader.ts";
import { Lease } from "./lease.ts";

const RETRY_MS = { least: 25, most: 1000 };
const CLOCK_POLL_MS = 250;

export interface ServerSettings {
  leaseMs: number;
  nodeTimeoutMs: number;
  appLingerMs: number;
  keepMs: number;
  maxLiveJobsPerUser: number;
  openNodes?: boolean;
  fuelPerMs?: number;
}

export interface LeadershipOptions {
  store: LeaderStore;
  clock: BootClock;
  probation?: Probation;
  log: Log;
  holder: LeaseHolder;
  settings: ServerSettings;
  /** Secret and random. */
  entropy(): string;
  openSecret: LoopOptions["openSecret"];
}

/** One epoch, from taking the lease until anything at all goes wrong. */
interface Term {
  lease: Lease;
  loop?: CommitLoop;
  beganAtMs: number;
}

/**
 * Stands by until the lease can be had, then loads the state and leads. There is one answer to every fault: drop all
 * memory and take the lease again. The new epoch settles any commit in doubt before the state is read.
 */
class Candidate implements Leadership {
  private role: Role = { role: "none", code: "unavailable", reason: "the server is starting" };
  private readonly watchers = new Set<(role: Role) => void>();
  private readonly time: ClusterTime;
  private readonly poisoned = new Set<string>();
  private term: Term | undefined;
  private cancelNextTry: Cancel | undefined;
  private retryMs = RETRY_MS.least;
  private wasLeader = false;
  private stopped = false;

  constructor(private readonly options: LeadershipOptions) {
    this.time = new ClusterTime(options.clock, options.log, options.probation);
    this.tryAfter(0);
  }

  current(): Role {
    return this.role;
  }

  watch(listener: (role: Role) => void): Cancel {
    this.watchers.add(listener);
    return () => this.watchers.delete(listener);
  }

  async stop(): Promise<void> {
    const { term } = this;
    const reason = "the server is shutting down";
    this.stopped = true;
    this.term = undefined;
    this.cancelNextTry?.();
    this.become({ role: "none", code: "unavailable", reason });
    if (!term) return;
    await term.loop?.finish(refuse("unavailable", reason));
    await term.lease.release();
  }

  private become(role: Role): void {
    if (role.role !== "leader" && this.role.role !== "leader" && JSON.stringify(role) === JSON.stringify(this.role))
      return;
    this.role = role;
    for (const watcher of [...this.watchers]) watcher(role);
  }

  private tryAfter(delayMs: number): void {
    if (!this.stopped) this.cancelNextTry = this.options.clock.after(delayMs, () => void this.tryToLead());
  }

  private async tryToLead(): Promise<void> {
    const { store, clock, holder, settings } = this.options;
    const askedAtMs = clock.monotonicMs();
    let term: Term | undefined;
    this.time.watch();
    try {
      const outcome = await store.acquire(holder, settings.leaseMs);
      if (!outcome.held) {
        this.standBy(outcome.leader, outcome.expiresInMs);
        return;
      }
      const lease = new Lease(this.options, outcome.epoch, askedAtMs, (error) => this.resign(term, error));
      if (this.stopped) return await lease.release();
      term = { lease, beganAtMs: askedAtMs };
      this.term = term;
      await this.lead(term, outcome.databaseMs);
    } catch (error) {
      this.resign(term, error);
    }
  }

  private standBy(leader: LeaseHolder | null, expiresInMs: number): void {
    if (this.stopped) return;
    this.wasLeader = false;
    // An earlier run of this server may hold the lease still; forwarding to its address would be forwarding to this one.
    const reachable = leader && leader.url !== this.options.holder.url;
    this.become(
      reachable
        ? { role: "standby", leaderUrl: leader.url }
        : { role: "none", code: "unavailable", reason: "no server has the lease yet" },
    );
    this.tryAfter(Math.max(5, Math.min(expiresInMs + 1, this.options.settings.leaseMs / 10)));
  }

  private async lead(term: Term, databaseMs: number | undefined): Promise<void> {
    const { store, clock, log, settings, openSecret } = this.options;
    const { epoch } = term.lease;
    if (this.role.role === "standby")
      this.become({ role: "none", code: "unavailable", reason: "this server is taking over" });
    const askedAtMs = clock.bootMs();
    const snapshot = await store.load();
    if (this.term !== term) return;
    const { time, poisoned } = this;
    while (time.awaitsCorrection(snapshot.counters, databaseMs)) {
      this.become({ role: "none", code: "unavailable", reason: AWAITING_CLOCK });
      await new Promise<void>((resolve) => clock.after(CLOCK_POLL_MS, resolve));
      if (this.term !== term) return;
    }
    time.takeOver(snapshot.counters, databaseMs && databaseMs + clock.bootMs() - askedAtMs);
    term.loop = new CommitLoop({
      ...settings,
      cluster: new Cluster(
        snapshot,
        { ...settings, epoch, hash: sha256, entropy: this.options.entropy() },
        time.nowMs(),
      ),
      incarnation: snapshot.incarnation,
      epoch,
      store,
      clock,
      time,
      log,
      poisoned,
      openSecret,
      confirmLease: () => term.lease.confirm(),
      proveLease: () => term.lease.prove(),
      failed: (error) => this.resign(term, error),
    });
    // A mere reload writes nothing, so that on a full disk the server can go on answering reads.
    if (!this.wasLeader) term.loop.submit({ type: "leading" });
    this.wasLeader = true;
    log.info({ epoch, jobs: snapshot.jobs.length }, "leading");
    this.become({ role: "leader", leader: term.loop });
  }

  private resign(term: Term | undefined, error: unknown): void {
    if (this.term !== term || this.stopped) return;
    const { clock, log } = this.options;
    const refused = refusalFor(error);
    const { code, message } = refused.refusal;
    if (!(error instanceof StoreError)) log.error({ err: error }, "the server hit a bug; reloading its state");
    else if (this.role.role !== "none" || this.role.reason !== message) log.warn({ reason: message }, "not leading");
    this.term = undefined;
    term?.lease.abandon();
    this.become({ role: "none", code: code === "storage_full" ? code : "unavailable", reason: message });
    void term?.loop?.finish(refused);

    const lasted = term !== undefined && clock.monotonicMs() - term.beganAtMs > 10 * RETRY_MS.most;
    this.retryMs = lasted ? RETRY_MS.least : Math.min(RETRY_MS.most, 2 * this.retryMs);
    this.tryAfter(this.retryMs);
  }
}

export function startLeadership(options: LeadershipOptions): Leadership {
  return new Candidate(options);
}
