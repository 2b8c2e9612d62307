import type { V1Pod } from "@kubernetes/client-node";
import type { Cancel, Link } from "../model/base/host.ts";
import type { PodFacts } from "../model/kube/spec.ts";
import type { BridgeMessage, BridgeOrder, ToBridge } from "../model/wire/kube-protocol.ts";
import { PROTOCOL_VERSION } from "../model/wire/protocol.ts";
import type { Mirror } from "./facts/mirror.ts";
import { podFacts } from "./facts/pod.ts";
import { type Difference, Snapshot } from "./facts/snapshot.ts";
import { type BridgeHost, type BridgeSettings, refOf } from "./host/host.ts";
import { JobPods } from "./jobs/job-pods.ts";
import { jobPresence } from "./jobs/manifest.ts";
import { bind, evict, type OrderContext, type Outcomes } from "./orders/pod-orders.ts";
import { WaitReasons } from "./orders/wait-reasons.ts";
import { WorkQueue } from "./orders/work-queue.ts";

/** More than this many requests at once make an API server no faster. */
const MOST_REQUESTS = 32;

/**
 * While the work queue is busy, new orders would only wait. Updates are then gathered, which saves the server many
 * small batches.
 */
const BUSY_UPDATE_MS = 100;

/** Counted in pings and not in time, so that a bridge that was itself paused does not blame the server. */
const UNANSWERED_PINGS = 4;
const FIRST_HEARTBEAT_MS = 500;

export interface ConnectionPlan {
  settings: BridgeSettings;
  host: BridgeHost;
  mirror: Mirror;
  cluster: string;
  url: string;
  /** How many times longer than usual the server may take to answer. */
  timeoutFactor: number;
}

export interface Disconnect {
  kind: "closed" | "silent" | "refused" | "final";
  message: string;
}

/** One connection to a server, from dialling to its loss. Nothing of it carries over to the next. */
export class Connection {
  private readonly link: Link<BridgeMessage>;
  private readonly context: OrderContext;
  private readonly waitReasons: WaitReasons;
  private readonly outcomes: Required<Outcomes> = { exited: [], uploads: [], unbound: [], spared: [] };
  /** From the server's welcome on. */
  private synced: { snapshot: Snapshot; jobs: JobPods } | undefined;
  private closed = false;
  private heartbeatMs = FIRST_HEARTBEAT_MS;
  private unansweredPings = 0;
  private cancelPing: Cancel;
  private cancelUpdate: Cancel | undefined;

  constructor(
    private readonly plan: ConnectionPlan,
    private readonly disconnected: (disconnect: Disconnect) => void,
  ) {
    const { host, mirror, url } = plan;
    const workQueue = new WorkQueue(host.clock, MOST_REQUESTS);
    this.context = { host, mirror, workQueue, report: (outcomes) => this.report(outcomes) };
    this.waitReasons = new WaitReasons(this.context, (uids) => this.link.send({ type: "explain", uids }));
    this.cancelPing = host.clock.after(this.heartbeatMs, () => this.ping());
    this.link = host.dialServer(url, {
      receive: (message) => this.receive(message),
      closed: () => this.disconnect({ kind: "closed", message: "the connection closed" }),
    });
  }

  close(): void {
    this.closed = true;
    this.plan.mirror.listener = undefined;
    this.cancelPing();
    this.cancelUpdate?.();
    this.context.workQueue.close();
    this.waitReasons.close();
    this.synced?.jobs.close();
    this.link.close();
  }

  private receive(message: ToBridge): void {
    if (this.closed) return;
    this.unansweredPings = 0;
    if (message.type === "welcome") this.sync(message);
    else if (message.type === "accepted") this.plan.host.log.info({ server: this.plan.url }, "connected");
    else if (message.type === "refused") this.disconnect({ ...message, kind: message.final ? "final" : "refused" });
    else if (message.type === "reasons") void this.waitReasons.publish(message.reasons);
    else if (message.type === "orders") for (const order of message.orders) this.execute(order);
  }

  private execute(order: BridgeOrder): void {
    const { context } = this;
    if (order.type === "bind") context.workQueue.add((tries) => bind(context, order, tries));
    else if (order.type === "evict") context.workQueue.add((tries) => evict(context, order, tries));
    else this.synced?.jobs.execute(order);
  }

  private sync({ incarnation, heartbeatMs }: Extract<ToBridge, { type: "welcome" }>): void {
    const { settings, mirror, cluster, url } = this.plan;
    const jobs = new JobPods(this.context, { ...settings, incarnation }, url);
    const factsOf = (pod: V1Pod): PodFacts | null => podFacts(pod, mirror, settings.schedulerName, jobs.originOf(pod));
    const snapshot = new Snapshot(mirror, factsOf);
    this.synced = { snapshot, jobs };
    const { nodes, pods } = this.takeChanges(snapshot, jobs);
    const identity = { protocol: PROTOCOL_VERSION, bridge: settings.id, cluster };
    this.link.send({ type: "sync", ...identity, jobPresence: jobPresence(settings), nodes, pods });
    mirror.listener = {
      pod: (pod) => {
        snapshot.stalePods.set(refOf(pod).uid, pod);
        this.updateSoon();
      },
      node: (name) => {
        snapshot.staleNodes.add(name);
        this.updateSoon();
      },
    };
    this.heartbeatMs = heartbeatMs;
    this.cancelPing();
    this.ping();
  }

  private takeChanges(snapshot: Snapshot, jobs: JobPods): Difference {
    for (const pod of snapshot.stalePods.values()) jobs.observe(pod);
    const difference = snapshot.takeDifference();
    for (const { uid, node, phase, deleting, claim } of difference.pods) {
      // The API server has given a gated pod a condition of its own, which tells autoscalers to leave it be.
      const gated = this.plan.mirror.all.pods.get(uid)?.spec?.schedulingGates?.length;
      this.waitReasons.note(uid, claim !== null && node === null && phase === "pending" && !deleting && !gated);
    }
    for (const uid of difference.removedPods) this.waitReasons.note(uid, false);
    return difference;
  }

  private report({ exited = [], uploads = [], unbound = [], spared = [] }: Outcomes): void {
    this.outcomes.exited.push(...exited);
    this.outcomes.uploads.push(...uploads);
    this.outcomes.unbound.push(...unbound);
    this.outcomes.spared.push(...spared);
    this.updateSoon();
  }

  private updateSoon(): void {
    const delayMs = this.context.workQueue.busy ? BUSY_UPDATE_MS : 0;
    if (!this.closed) this.cancelUpdate ??= this.plan.host.clock.after(delayMs, () => this.update());
  }

  private update(): void {
    if (!this.synced) return;
    const difference = this.takeChanges(this.synced.snapshot, this.synced.jobs);
    const { exited, uploads, unbound, spared } = this.outcomes;
    const results = { exited: exited.splice(0), uploads: uploads.splice(0) };
    const update = { ...difference, ...results, unbound: unbound.splice(0), spared: spared.splice(0) };
    this.cancelUpdate = undefined;
    if (Object.values(update).some((list) => list.length > 0)) this.link.send({ type: "update", ...update });
  }

  private ping(): void {
    const { host, timeoutFactor } = this.plan;
    if (this.unansweredPings++ >= UNANSWERED_PINGS * timeoutFactor) {
      this.disconnect({ kind: "silent", message: "the server does not answer" });
      return;
    }
    if (this.synced) this.link.send({ type: "ping", sentAt: host.clock.monotonicMs() });
    this.cancelPing = host.clock.after(this.heartbeatMs, () => this.ping());
  }

  private disconnect(disconnect: Disconnect): void {
    if (this.closed) return;
    this.close();
    this.disconnected(disconnect);
  }
}
