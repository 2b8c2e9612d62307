import type { Cluster, Input, Observation } from "../../core/cluster.ts";
import type { Reader } from "../../core/reader.ts";
import type { JoinProof } from "../../model/base/credentials.ts";
import type { Cancel, Clock, Link, Log, Peer } from "../../model/base/host.ts";
import type { ConnectionId, Hash } from "../../model/base/ids.ts";
import { REQUEST_MEMORY_MS } from "../../model/base/limits.ts";
import { type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import type { Changes } from "../../model/records/stored-state.ts";
import type { BridgeMessage, ToBridge } from "../../model/wire/kube-protocol.ts";
import type { AgentMessage, Order, ServerMessage } from "../../model/wire/protocol.ts";
import type { Reply, RequestType } from "../../model/wire/requests.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import { type LeaderStore, StoreError } from "../../store/store.ts";
import { AgentConnection } from "./agent-connection.ts";
import { Batch, type Call, INTERNAL_ERROR, keyOf } from "./batch.ts";
import { BATCH_TIMES, type BatchTimes } from "./batch-times.ts";
import { BridgeConnection } from "./bridge-connection.ts";
import type { ClusterTime } from "./cluster-time.ts";
import { ContentCache } from "./content-cache.ts";
import { Inbox } from "./inbox.ts";
import type { Envelope, Leader } from "./leader.ts";
import type { NodeLimits } from "./node-limits.ts";
import type { PeerConnection, PeerHost } from "./peer-connection.ts";
import { LARGE_STARTS_BYTES_PER_USER } from "./start-queue.ts";

const PRUNE_EVERY_MS = 60_000;

export interface LoopOptions {
  cluster: Cluster;
  epoch: number;
  incarnation: string;
  store: LeaderStore;
  clock: Clock;
  time: ClusterTime;
  log: Log;
  nodeTimeoutMs: number;
  keepMs: number;
  fuelPerMs?: number;
  openSecret: PeerHost["openSecret"];
  /** The keys of requests that have made the core throw. They outlive the loop, so that none does it twice. */
  poisoned: Set<string>;
  /** Rejects if another server may have taken over, so that an answer without a commit is never a stale one. */
  confirmLease(): Promise<void>;
  /** The same, but it always asks the store. */
  proveLease(): Promise<void>;
  /** Memory may now be ahead of the store: this loop is finished, and another must load afresh. */
  failed(error: unknown): void;
}

export function refusalFor(error: unknown): Refused {
  if (!(error instanceof StoreError)) return refuse("unavailable", "the server is reloading its state; try again");
  return refuse(error.kind === "full" ? "storage_full" : "unavailable", error.message);
}

/** Feeds the core one batch at a time, commits what changed, and only then lets answers and orders out. */
export class CommitLoop implements Leader {
  private readonly inbox: Inbox;
  /** The users who have been seen since the last batch. */
  private readonly present = new Set<string>();
  /** Heartbeats wait for a batch that is due anyway, or thousands of idle nodes would keep the loop spinning. */
  private readonly heard = new Set<ConnectionId>();
  private readonly peers = new Map<ConnectionId, PeerConnection>();
  private readonly watchers = new Set<(changes: Changes | null) => void>();
  private readonly peerHost: PeerHost;
  private lastConnection = 0;
  private running: Promise<void> | undefined;
  private wake: { atMs: number; isImmediate: boolean; cancel: Cancel } | undefined;
  private pruneAtMs: number;
  private lastBatchMs: number;
  private finished: Refused | undefined;

  constructor(private readonly options: LoopOptions) {
    const { clock, log, store, incarnation, nodeTimeoutMs, openSecret } = options;
    this.inbox = new Inbox(options.fuelPerMs);
    this.lastBatchMs = this.nowMs();
    this.pruneAtMs = this.lastBatchMs + this.pruneEveryMs;
    this.peerHost = {
      clock,
      log,
      incarnation,
      nodeTimeoutMs,
      openSecret,
      contents: new ContentCache(store),
      largeStarts: new FairLimiter({ perUser: LARGE_STARTS_BYTES_PER_USER }),
      nowMs: () => this.nowMs(),
      submit: (input) => this.submit(input),
      read: (query) => this.read(query),
      ended: (connection) => this.peers.delete(connection),
    };
    this.sleep();
  }

  get lookups(): Leader["lookups"] {
    return this.options.cluster;
  }

  get epoch(): number {
    return this.options.epoch;
  }

  nowMs(): number {
    return this.options.time.nowMs();
  }

  request<Type extends RequestType>(envelope: Envelope<Type>): Promise<Result<Reply<Type>>> {
    const general = envelope as unknown as Envelope;
    this.notice(envelope.caller);
    if (this.options.poisoned.has(keyOf(general))) return Promise.resolve(INTERNAL_ERROR);
    return new Promise((answer) => this.ask({ kind: "request", envelope: general, answer } as Call));
  }

  read<T>(query: (reader: Reader) => T): Promise<Result<T>> {
    return new Promise((answer) => this.ask({ kind: "read", query, answer } as Call));
  }

  notice(user: string): void {
    this.present.add(user);
  }

  observe(observation: Observation): void {
    this.submit(observation);
  }

  submit(input: Input): void {
    if (this.finished) return;
    if (input.type === "heartbeat") {
      this.heard.add(input.connection);
      return;
    }
    this.inbox.add({ kind: "input", input });
    this.sleep();
  }

  connect(link: Link<ServerMessage>, proof: JoinProof | null): Peer<AgentMessage> {
    return this.open((connection) => new AgentConnection(connection, link, this.peerHost, proof));
  }

  connectBridge(link: Link<ToBridge>): Peer<BridgeMessage> {
    return this.open((connection) => new BridgeConnection(connection, link, this.peerHost));
  }

  holdsName(node: string, secretHash: Hash): boolean {
    return this.options.cluster.contact(node)?.agent === secretHash;
  }

  requestStream(
    node: string,
    order: Extract<Order, { type: "stream" | "tunnel" | "awaited" | "killSession" }>,
  ): boolean {
    const connection = this.options.cluster.contact(node)?.connection;
    const peer = connection && this.peers.get(connection);
    if (peer) peer.ask(order);
    return Boolean(peer);
  }

  limitsOf(node: string): NodeLimits | undefined {
    const connection = this.options.cluster.contact(node)?.connection;
    return connection ? this.peers.get(connection)?.limits : undefined;
  }

  watch(listener: (changes: Changes | null) => void): Cancel {
    if (this.finished) return this.options.clock.after(0, () => listener(null));
    this.watchers.add(listener);
    return () => this.watchers.delete(listener);
  }

  /** Takes nothing more, and resolves once the batch under way has been seen through. */
  async finish(refused: Refused): Promise<void> {
    if (!this.finished) {
      this.finished = refused;
      this.wake?.cancel();
      this.refuseWaiting(refused);
      for (const peer of [...this.peers.values()]) peer.close();
      for (const watcher of [...this.watchers]) watcher(null);
      this.watchers.clear();
    }
    await this.running;
  }

  private get pruneEveryMs(): number {
    return Math.max(1000, Math.min(PRUNE_EVERY_MS, this.options.keepMs / 2));
  }

  private open<Kind extends PeerConnection>(create: (connection: ConnectionId) => Kind): Kind {
    const connection = ++this.lastConnection as ConnectionId;
    const peer = create(connection);
    this.peers.set(connection, peer);
    if (this.finished) peer.close();
    return peer;
  }

  private ask(entry: Call): void {
    const refused = this.finished ?? this.inbox.add(entry);
    if (refused) entry.answer(refused);
    this.sleep();
  }

  private refuseWaiting(refused: Refused): void {
    for (const entry of this.inbox.takeAll()) if (entry.kind !== "input") entry.answer(refused);
  }

  private noticeUsers(nowMs: number): void {
    for (const user of this.present) {
      this.inbox.notice(user, nowMs);
      this.inbox.add({ kind: "input", input: { type: "present", user } });
    }
    this.present.clear();
  }

  /** Arranges the next batch. It also wakes just to see that time passes as it should: see `noticeAbsence`. */
  private sleep(): void {
    if (this.running || this.finished || this.wake?.isImmediate) return;
    const { cluster, clock, nodeTimeoutMs } = this.options;
    const dueMs = Math.min(cluster.wakeAtMs, this.pruneAtMs, this.lastBatchMs + Math.min(1000, nodeTimeoutMs / 4));
    const atMs = Math.min(this.inbox.readyAtMs, dueMs);
    if (this.wake && this.wake.atMs <= atMs) return;
    this.wake?.cancel();
    const delayMs = Math.max(0, atMs - this.nowMs());
    const cancel = clock.after(delayMs, () => {
      this.wake = undefined;
      this.running = this.runBatch().then(() => {
        this.running = undefined;
        this.sleep();
      });
    });
    this.wake = { atMs, isImmediate: delayMs === 0, cancel };
  }

  private async runBatch(): Promise<void> {
    const { cluster, clock, time, store, epoch, log, poisoned } = this.options;
    const beganMs = this.nowMs();
    this.noticeUsers(beganMs);
    const batch = new Batch(this.inbox.take(beganMs), this.inbox);
    try {
      await batch.loadPast(cluster, store);
      cluster.setTime(this.nowMs());
      this.noticeAbsence();
      for (const connection of this.heard) cluster.handle({ type: "heartbeat", connection });
      this.heard.clear();
      const passAtMs = clock.monotonicMs();
      batch.apply(cluster);
      const passMs = clock.monotonicMs() - passAtMs;
      this.inbox.endBatch(cluster.nowMs);
      if (this.finished) this.refuseWaiting(this.finished);
      batch.read(cluster, log);
      const { changes, changed, deliveries } = cluster.drain();
      const { requests } = batch;
      const jobReferences = [...batch.jobReferences, ...changes.jobReferences];
      const stores = changed || requests.length > 0;
      const counters = { ...changes.counters, clock: time.record() };
      const commitAtMs = clock.monotonicMs();
      if (stores) await store.commit(epoch, { requests, ...changes, counters, jobReferences });
      else await this.options.confirmLease();
      BATCH_TIMES.publish({ passMs, commitMs: stores ? clock.monotonicMs() - commitAtMs : null } satisfies BatchTimes);

      batch.release();
      for (const job of jobReferences) this.peerHost.contents.offer(job.contents);
      for (const [connection, delivery] of deliveries) this.peers.get(connection)?.deliver(delivery);
      if (changed) for (const watcher of [...this.watchers]) watcher(changes);
      if (this.pruneAtMs <= cluster.nowMs && !this.finished) await this.prune();
    } catch (thrown) {
      const error = await this.causeOf(thrown);
      if (error !== thrown) batch.current = undefined;
      if (batch.current?.kind === "request") poisoned.add(keyOf(batch.current.envelope));
      batch.fail(refusalFor(error));
      if (!this.finished) this.options.failed(error);
    }
  }

  /** A deposed leader may read what its successor wrote. If that makes the core throw, it is no bug. */
  private async causeOf(thrown: unknown): Promise<unknown> {
    try {
      if (!(thrown instanceof StoreError)) await this.options.proveLease();
      return thrown;
    } catch (deposed) {
      return deposed;
    }
  }

  /**
   * A pause, a laptop's sleep, a jump of the clock or a stalled disk all show as a gap between two batches. Heartbeats
   * may be waiting unread then, here or in the kernel, so the nodes must not be blamed for the silence.
   */
  private noticeAbsence(): void {
    const { cluster, nodeTimeoutMs } = this.options;
    if (cluster.nowMs - this.lastBatchMs > nodeTimeoutMs / 2 || this.inbox.isBehind)
      cluster.handle({ type: "resumed" });
    this.lastBatchMs = cluster.nowMs;
  }

  /** Between two batches, so that no job is pruned after a request has read it. */
  private async prune(): Promise<void> {
    const { store, epoch, keepMs, log, cluster, time } = this.options;
    const nowMs = Math.min(cluster.nowMs, time.pruningNowMs());
    const historyBeforeMs = Math.min(nowMs - keepMs, cluster.needsPastSinceMs);
    const cutoffs = { historyBeforeMs, requestsBeforeMs: nowMs - REQUEST_MEMORY_MS };
    this.pruneAtMs = cluster.nowMs + this.pruneEveryMs;
    try {
      const { more, attempts } = await store.prune(epoch, cutoffs);
      cluster.handle({ type: "pruned", attempts });
      if (more) this.pruneAtMs = this.nowMs() + 10;
    } catch (error) {
      // Unless the disk merely refused it, the deletion may still take effect: only a new epoch rules that out.
      if (!(error instanceof StoreError && error.kind === "full")) throw error;
      log.warn({ err: error }, "old history could not be pruned");
    }
  }
}
