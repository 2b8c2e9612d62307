import type { AttemptId, ConnectionId, JobId } from "../model/base/ids.ts";
import { type Result, refuse } from "../model/base/refusal.ts";
import type { Route } from "../model/records/service.ts";
import type { Changes, Snapshot } from "../model/records/stored-state.ts";
import type { PodReason } from "../model/wire/kube-protocol.ts";
import type { Report } from "../model/wire/protocol.ts";
import type { Past, PastQuery, Reply, Request, RequestType } from "../model/wire/requests.ts";
import { Explainer } from "./explain/why.ts";
import { reconcileFleets } from "./fleets/reconcile.ts";
import { requestHandlers } from "./handlers.ts";
import { batchKind } from "./kinds/batch/kind.ts";
import { gangKind } from "./kinds/gang/kind.ts";
import { type BridgeInput, hearBridge, noteBridgeConnection } from "./kinds/pod/bridge.ts";
import { podKinds, podReasons } from "./kinds/pod/kind.ts";
import { Kube } from "./kinds/pod/pod.ts";
import { reconcilePods } from "./kinds/pod/reconcile.ts";
import { scheduleKind } from "./kinds/schedule/kind.ts";
import { ServiceKind } from "./kinds/service/kind.ts";
import { noteQuiet, noteTraffic } from "./kinds/service/traffic.ts";
import { VerifiedKind } from "./kinds/verified/kind.ts";
import { WorkflowKind } from "./kinds/workflow/kind.ts";
import { runAgenda } from "./lifecycle/agenda.ts";
import { settle } from "./lifecycle/jobs.ts";
import { executorFor } from "./lifecycle/start.ts";
import { endCancelledWaits, notePruned } from "./lifecycle/uploads.ts";
import { countersOf, load } from "./load.ts";
import { disconnect } from "./nodes/liveness.ts";
import { instanceFailed, instanceGone } from "./nodes/membership.ts";
import { type Greeting, hello, report } from "./nodes/sync.ts";
import { Reader } from "./reader.ts";
import { pastNeeded } from "./requests/past.ts";
import { repairReservations } from "./reservations/repair.ts";
import { closeIdleWindows } from "./reservations/windows.ts";
import { runPass } from "./scheduling/pass.ts";
import { SearchDepth } from "./scheduling/search-depth.ts";
import { takeChanges } from "./state/changes.ts";
import type { Delivery } from "./state/outbox.ts";
import { type Settings, State } from "./state/state.ts";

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
  /** The user has asked the server for something, so others' work is to make way for theirs. */
  | { type: "present"; user: string }
  /** The store has deleted these, with their jobs. */
  | { type: "pruned"; attempts: AttemptId[] }
  /** This server has not been listening for a while, so that silence until now says nothing about the nodes. */
  | { type: "resumed" }
  /** It has taken the lease from another server, or from its own earlier run. */
  | { type: "leading" };

export const NO_PAST: Past = { jobs: [], taskPages: [], quorums: [], steps: [], programs: [], apps: [] };

function settleAll(state: State): void {
  endCancelledWaits(state);
  for (const job of state.jobs.unsettled) {
    state.jobs.unsettled.delete(job);
    settle(state, job);
  }
}

/**
 * The core: a synchronous state machine that reads no clock and does no I/O. Each batch is `setTime`, any number of
 * `request` and `handle`, `decide`, and `drain`. What `drain` returns must be committed before any of it is sent.
 */
export class Cluster extends Reader {
  private readonly workflows = new WorkflowKind(this.state);
  private readonly verified = new VerifiedKind(this.state);
  private readonly services = new ServiceKind(this.state);
  private readonly kube = new Kube(this.state);
  private readonly handlers = requestHandlers(this.kube);
  private readonly executor = executorFor(this.state);
  private readonly depth = new SearchDepth(this.state.settings.fuelPerMs);

  constructor(snapshot: Snapshot, settings: Settings, nowMs: number) {
    super(new State(settings, countersOf(snapshot, nowMs)));
    const { state } = this;
    state.kinds = {
      batch: batchKind(state),
      gang: gangKind(state),
      verified: this.verified,
      service: this.services,
      workflow: this.workflows,
      schedule: scheduleKind(state),
      ...podKinds(this.kube),
    };
    load(state, snapshot);
  }

  get nowMs(): number {
    return this.state.nowMs;
  }

  /** When `decide` next has something to do without a new input. It may be now. */
  get wakeAtMs(): number {
    const { passDue, nextPassAtMs, jobs, retained, timers, agenda, nowMs } = this.state;
    if (passDue || this.kube.busy || jobs.unsettled.size + retained.cancelledWaits.size > 0) return nowMs;
    return Math.min(nextPassAtMs, Math.max(nowMs, agenda.readyAtMs), timers.nextAtMs);
  }

  /** What ended at this time or later must not be pruned yet. */
  get needsPastSinceMs(): number {
    return this.state.jobs.dependencies.neededSinceMs;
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
    return this.state.outbox.priced(() => this.handlers[request.type as Type](this.state, user, request, past));
  }

  handle(input: Input): void {
    const { state, kube } = this;
    if (input.type === "hello") hello(state, input.connection, input.greeting);
    else if (input.type === "report") report(state, input.connection, input.report);
    else if (input.type === "resumed") for (const node of state.nodes.values()) node.heardAtMs = state.nowMs;
    else if (input.type === "traffic") noteTraffic(state, input.job, input.requestsPerSecond);
    else if (input.type === "quiet") noteQuiet(state, input.attempt);
    else if (input.type === "instance-failed") instanceFailed(state, input.name, input.cause);
    else if (input.type === "instance-gone") instanceGone(state, input.name);
    else if (input.type === "present")
      for (const turns of [state.agenda.throttle, this.depth]) turns.notice(input.user, state.nowMs);
    else if (input.type === "pruned") notePruned(state, input.attempts);
    else if (input.type === "leading") state.emit({ type: "server.leading" });
    else if (input.type === "kube-sync" || input.type === "kube-update") hearBridge(kube, input);
    else if (!noteBridgeConnection(kube, input.connection, input.type === "heartbeat")) {
      const node = state.nodes.connections.get(input.connection);
      if (node && input.type === "heartbeat") node.heardAtMs = state.nowMs;
      else if (node) disconnect(state, node, null);
    }
  }

  /** Fires the timers that are due, and schedules if anything has changed. `past` answers this batch's `pastNeeded`. */
  decide(past: Past): void {
    const { state } = this;
    const recalled = { past, apps: state.agenda.appsToRecall };
    state.agenda.appsToRecall = new Map();
    state.timers.fire(state.nowMs);
    endCancelledWaits(state);
    closeIdleWindows(state);
    repairReservations(state);
    runAgenda(state, recalled);
    reconcilePods(this.kube, recalled);
    settleAll(state);
    if (!state.passDue && state.nextPassAtMs > state.nowMs) return;
    runPass(state, this.executor, this.depth);
    if (!state.passDue) reconcileFleets(state);
    settleAll(state);
  }

  drain(): { changes: Changes; changed: boolean; deliveries: Map<ConnectionId, Delivery> } {
    const { outbox } = this.state;
    const { size, deliveries } = outbox;
    const ofKinds = { steps: this.workflows.all.unsaved.take(), quorums: this.verified.unsaved.take() };
    const changes = Object.assign(takeChanges(this.state), ofKinds);
    outbox.clear();
    return { changes, changed: size > 0, deliveries };
  }

  routes(): Route[] {
    return this.services.routes();
  }

  whyPods(uids: string[]): PodReason[] {
    const explainer = new Explainer(this.state);
    return podReasons(this.kube, uids, (job) => explainer.why(job));
  }
}
