import type { TokenSeeds } from "../model/base/credentials.ts";
import type { AttemptId, ConnectionId, Hash, JobId } from "../model/base/ids.ts";
import { type Result, refuse } from "../model/base/refusal.ts";
import { isBeingUploaded } from "../model/base/results.ts";
import type { FleetRecord } from "../model/fleet/records.ts";
import type { AttemptRecord } from "../model/records/attempt.ts";
import type { Route } from "../model/records/service.ts";
import type { Changes, Snapshot } from "../model/records/stored-state.ts";
import type { UserRecord } from "../model/records/user.ts";
import type { TemplateRecord } from "../model/records/workflow.ts";
import type { ReservationRecord } from "../model/reservation/record.ts";
import type { PodReason } from "../model/wire/kube-protocol.ts";
import type { Report } from "../model/wire/protocol.ts";
import { userView } from "../model/wire/record-views.ts";
import type { Past, PastQuery, Reply, Request, RequestType } from "../model/wire/requests.ts";
import type {
  FleetView,
  NodeView,
  QueueView,
  ReservationView,
  SecretView,
  UserView,
  WhyView,
} from "../model/wire/views.ts";
import type { Overview, Timeline } from "../model/wire/web-api.ts";
import { type LiveUse, liveTimeline, liveUse, type NodeSelection, overview } from "./explain/overview.ts";
import { podReasons } from "./explain/pods.ts";
import { uploadProgress } from "./explain/uploads.ts";
import { fleetView, liveReservationView, nodeView, queueViews } from "./explain/views.ts";
import { Explainer } from "./explain/why.ts";
import { tendFleets } from "./fleets/reconcile.ts";
import { type BridgeInput, hearBridge } from "./kinds/pod/bridge.ts";
import { tendPods } from "./kinds/pod/reconcile.ts";
import { noteQuiet, noteTraffic, routeOf } from "./kinds/service/traffic.ts";
import { tendAgenda } from "./lifecycle/agenda.ts";
import { settle } from "./lifecycle/jobs.ts";
import { endCancelledWaits, notePruned } from "./lifecycle/uploads.ts";
import { loadState } from "./load.ts";
import { joinSubject, removalOf } from "./nodes/joining.ts";
import { disconnect, dropBridge } from "./nodes/liveness.ts";
import { instanceFailed, instanceGone } from "./nodes/membership.ts";
import { type Greeting, hello, report } from "./nodes/sync.ts";
import type { Reader } from "./reader.ts";
import { HANDLERS, pastNeeded } from "./requests/handlers.ts";
import { secretsOf } from "./requests/secrets.ts";
import { templatesOf } from "./requests/templates.ts";
import { repairReservations } from "./reservations/repair.ts";
import { closeIdleWindows } from "./reservations/windows.ts";
import { schedule } from "./scheduling/pass.ts";
import { type Delivery, Outbox } from "./state/outbox.ts";
import type { Settings, State } from "./state/state.ts";
import { fireTimers } from "./state/timers.ts";

/** What the proxy and the provisioner have seen. They decide nothing by it. */
export type Observation =
  | { type: "traffic"; job: JobId; requestsPerSecond: number }
  /** No request is under way to a retiring replica, and none will be sent to it. */
  | { type: "quiet"; attempt: AttemptId }
  /** Its provider could not create it, or could not destroy it. */
  | { type: "instance-failed"; name: string; cause: string }
  | { type: "instance-gone"; name: string };

export type Input =
  | Observation
  | BridgeInput
  | { type: "hello"; connection: ConnectionId; greeting: Greeting }
  | { type: "report"; connection: ConnectionId; report: Report }
  | { type: "heartbeat" | "disconnected"; connection: ConnectionId }
  /** The user has asked the server for something, so others' work is to leave room for theirs. */
  | { type: "present"; user: string }
  /** The store has deleted these, with their jobs. */
  | { type: "pruned"; attempts: AttemptId[] }
  /** This server has not been listening for a while, so that silence until now says nothing about the nodes. */
  | { type: "resumed" }
  /** It has taken the lease from another server, or from its own earlier run. */
  | { type: "leading" };

export const NO_PAST: Past = { jobs: [], taskPages: [], ballots: [], steps: [], programs: [], apps: [] };

function settleAll(state: State): void {
  endCancelledWaits(state);
  for (const job of state.unsettled) {
    state.unsettled.delete(job);
    settle(state, job);
  }
}

/**
 * The core: a synchronous state machine that reads no clock and does no I/O. Each batch is `setTime`, any number of
 * `request` and `handle`, `decide`, and `drain`. What `drain` returns must be committed before any of it is sent.
 */
export class Cluster implements Reader {
  private readonly state: State;

  constructor(snapshot: Snapshot, settings: Settings, nowMs: number) {
    this.state = loadState(snapshot, settings, nowMs);
  }

  get nowMs(): number {
    return this.state.nowMs;
  }

  /** When `decide` next has something to do without a new input. It may be now. */
  get wakeAtMs(): number {
    const { passDue, unsettled, appsToRecall, cancelledWaits, kube, nowMs } = this.state;
    if (passDue || kube.busy || unsettled.size + appsToRecall.size + cancelledWaits.size > 0) return nowMs;
    const { nextPassAtMs, timers, throttle, agenda } = this.state;
    const agendaAtMs = Math.max(nowMs, throttle.readyAtMs(agenda.users()));
    return Math.min(nextPassAtMs, agendaAtMs, timers.top?.atMs ?? Number.POSITIVE_INFINITY);
  }

  /** What ended at this time or later must not be pruned yet. */
  get needsPastSinceMs(): number {
    return this.state.dependencies.neededSinceMs;
  }

  setTime(nowMs: number): void {
    this.state.counters.nowMs = Math.max(this.state.nowMs, nowMs);
  }

  pastNeeded(batch: readonly { caller: string; request: Request }[], known: Past): PastQuery {
    return pastNeeded(this.state, batch, known);
  }

  request<Type extends RequestType>(caller: string, request: Request<Type>, past: Past): Result<Reply<Type>> {
    const user = this.state.users.get(caller);
    if (!user) return refuse("unauthenticated", `the user ${caller} has been removed`);
    if (user.disabled) return refuse("unauthenticated", `the account ${caller} is disabled; ask an administrator`);
    return this.state.outbox.priced(() => HANDLERS[request.type as Type](this.state, user, request, past));
  }

  handle(input: Input): void {
    const { state } = this;
    if (input.type === "hello") hello(state, input.connection, input.greeting);
    else if (input.type === "report") report(state, input.connection, input.report);
    else if (input.type === "resumed") for (const node of state.nodes.values()) node.heardAtMs = state.nowMs;
    else if (input.type === "traffic") noteTraffic(state, input.job, input.requestsPerSecond);
    else if (input.type === "quiet") noteQuiet(state, input.attempt);
    else if (input.type === "instance-failed") instanceFailed(state, input.name, input.cause);
    else if (input.type === "instance-gone") instanceGone(state, input.name);
    else if (input.type === "present") state.notice(input.user);
    else if (input.type === "pruned") notePruned(state, input.attempts);
    else if (input.type === "leading") state.emit({ type: "server.leading" });
    else if (input.type === "kube-sync" || input.type === "kube-update") hearBridge(state, input);
    else if (state.kube.bridge?.connection === input.connection) {
      if (input.type === "heartbeat") state.kube.heardAtMs = state.nowMs;
      else dropBridge(state, null);
    } else {
      const node = state.connections.get(input.connection);
      if (node && input.type === "heartbeat") node.heardAtMs = state.nowMs;
      else if (node) disconnect(state, node, null);
    }
  }

  /** Fires the timers that are due, and schedules if anything has changed. `past` answers this batch's `pastNeeded`. */
  decide(past: Past): void {
    const { state } = this;
    const recalled = { past, apps: state.appsToRecall };
    state.appsToRecall = new Map();
    fireTimers(state);
    endCancelledWaits(state);
    closeIdleWindows(state);
    repairReservations(state);
    tendAgenda(state, recalled);
    tendPods(state, recalled);
    settleAll(state);
    if (!state.passDue && state.nextPassAtMs > state.nowMs) return;
    schedule(state);
    if (!state.passDue) tendFleets(state);
    settleAll(state);
  }

  drain(): { changes: Changes; changed: boolean; deliveries: Map<ConnectionId, Delivery> } {
    const { outbox, counters } = this.state;
    this.state.outbox = new Outbox();
    return { changes: outbox.changes(counters), changed: outbox.changed, deliveries: outbox.deliveries };
  }

  userByToken(tokenHash: Hash): UserRecord | undefined {
    return this.state.usersByToken.get(tokenHash);
  }

  userNamed(name: string): UserRecord | undefined {
    return this.state.users.get(name);
  }

  tokenSeeds(): Readonly<TokenSeeds> {
    return this.state.tokenSeeds;
  }

  joinSubject(node: string): string | undefined {
    return joinSubject(this.state, node);
  }

  removalOf(agent: Hash): Delivery["refusal"] {
    return removalOf(this.state, agent);
  }

  /** Whose attempt it is, if it is live on that node. */
  attemptOwner(id: AttemptId, node: string): UserRecord | undefined {
    const record = this.state.attempts.get(id)?.record;
    return record?.node === node ? this.state.users.get(record.user) : undefined;
  }

  /** Who holds a node's name, and its connection if it has one. */
  contact(name: string): { agent: Hash; connection: ConnectionId | undefined } | undefined {
    const node = this.state.nodes.get(name);
    return node && { agent: node.record.agent, connection: node.session?.connection };
  }

  nodes(): NodeView[] {
    return [...this.state.nodes.values()].map(nodeView).sort(byName);
  }

  queues(): QueueView[] {
    return queueViews(this.state.queues.root);
  }

  userCount(): number {
    return this.state.users.size;
  }

  users(): UserView[] {
    return [...this.state.users.values()].map(userView).sort(byName);
  }

  secrets(user: string): SecretView[] {
    return secretsOf(this.state, user);
  }

  templates(user: string): TemplateRecord[] {
    return [...templatesOf(this.state, user), ...templatesOf(this.state, null)];
  }

  fleets(): FleetView[] {
    return [...this.state.fleets.values()].map((fleet) => fleetView(this.state, fleet)).sort(byName);
  }

  fleetRecords(): FleetRecord[] {
    return [...this.state.fleets.values()].map((fleet) => ({
      ...fleet,
      members: fleet.members.map((member) => ({ ...member })),
    }));
  }

  routes(): Route[] {
    return [...this.state.services.values()].map(routeOf);
  }

  reservations(): ReservationView[] {
    return [...this.state.reservations.values()].sort((a, b) => a.startMs - b.startMs).map(liveReservationView);
  }

  reservationRecord(name: string): ReservationRecord | undefined {
    const record = this.state.reservations.get(name)?.record;
    return record && { ...record };
  }

  timeline(selection: NodeSelection, fromMs: number, toMs: number): Timeline {
    return liveTimeline(this.state, selection, fromMs, toMs);
  }

  overview(): Overview {
    return overview(this.state);
  }

  liveUse(): LiveUse {
    return liveUse(this.state);
  }

  whyPods(uids: string[]): PodReason[] {
    return podReasons(this.state, uids);
  }

  liveAttempt(job: JobId, index?: number): AttemptRecord | undefined {
    let found: AttemptRecord | undefined;
    for (const { record } of this.state.jobs.get(job)?.attempts ?? []) {
      if (index === undefined ? !found || record.index < found.index : record.index === index) found = record;
    }
    return found && { ...found };
  }

  uploads(job: JobId, asker?: UserRecord): Pick<WhyView, "reason" | "upload"> | undefined {
    return uploadProgress(this.state, job, asker);
  }

  retained(): { uploading: number; all: number } {
    const all = [...this.state.retained.values()];
    return { uploading: all.filter(({ record }) => isBeingUploaded(record)).length, all: all.length };
  }

  why(jobs: JobId[], mostLooksAtNodes?: number, asker?: UserRecord): WhyView[] {
    const explainer = new Explainer(this.state, mostLooksAtNodes, asker);
    return jobs.flatMap((id) => this.state.jobs.get(id) ?? []).map((job) => explainer.why(job));
  }
}

function byName(a: { name: string }, b: { name: string }): number {
  return a.name < b.name ? -1 : 1;
}
