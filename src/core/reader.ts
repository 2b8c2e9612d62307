import type { TokenSeeds } from "../model/base/credentials.ts";
import type { AttemptId, ConnectionId, Hash, JobId } from "../model/base/ids.ts";
import { isBeingUploaded } from "../model/base/results.ts";
import type { FleetRecord } from "../model/fleet/records.ts";
import type { AttemptRecord } from "../model/records/attempt.ts";
import type { Route } from "../model/records/service.ts";
import type { UserRecord } from "../model/records/user.ts";
import type { TemplateRecord } from "../model/records/workflow.ts";
import type { ReservationRecord } from "../model/reservation/record.ts";
import type { PodReason } from "../model/wire/kube-protocol.ts";
import { userView } from "../model/wire/record-views.ts";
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
import { uploadProgress } from "./explain/uploads.ts";
import { Explainer } from "./explain/why.ts";
import { fleetView } from "./fleets/view.ts";
import { joinSubject, removalOf } from "./nodes/joining.ts";
import { nodeView } from "./nodes/view.ts";
import { queueViews } from "./requests/queues.ts";
import { secretsOf } from "./requests/secrets.ts";
import { templatesOf } from "./requests/templates.ts";
import { liveReservationView } from "./reservations/windows.ts";
import type { ConnectionRefusal } from "./state/live/node.ts";
import type { State } from "./state/state.ts";

/** The questions that only live state can answer. None changes anything. */
export abstract class Reader {
  constructor(protected readonly state: State) {}

  abstract routes(): Route[];
  abstract whyPods(uids: string[]): PodReason[];

  userByToken(tokenHash: Hash): UserRecord | undefined {
    return this.state.users.byToken.get(tokenHash);
  }

  userNamed(name: string): UserRecord | undefined {
    return this.state.users.get(name);
  }

  tokenSeeds(): Readonly<TokenSeeds> {
    return this.state.credentials.seeds;
  }

  /** What a token for that one node is signed for, if a node or a fleet has the name. */
  joinSubject(node: string): string | undefined {
    return joinSubject(this.state, node);
  }

  removalOf(agent: Hash): ConnectionRefusal | null {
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

  /** A user's own, and everyone's. */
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

  reservations(): ReservationView[] {
    return [...this.state.reservations.values()].sort((a, b) => a.startMs - b.startMs).map(liveReservationView);
  }

  reservationRecord(name: string): ReservationRecord | undefined {
    const record = this.state.reservations.get(name)?.record;
    return record && { ...record };
  }

  /** Without the attempts that have ended. */
  timeline(selection: NodeSelection, fromMs: number, toMs: number): Timeline {
    return liveTimeline(this.state, selection, fromMs, toMs);
  }

  overview(): Overview {
    return overview(this.state);
  }

  liveUse(): LiveUse {
    return liveUse(this.state);
  }

  /** That task's, or that of the lowest index that has one. */
  liveAttempt(job: JobId, index?: number): AttemptRecord | undefined {
    let found: AttemptRecord | undefined;
    for (const { record } of this.state.jobs.get(job)?.attempts ?? []) {
      if (index === undefined ? !found || record.index < found.index : record.index === index) found = record;
    }
    return found && { ...found };
  }

  /** How the uploads of a job's results stand, whether it is live or not. */
  uploads(job: JobId, asker?: UserRecord): Pick<WhyView, "reason" | "upload"> | undefined {
    return uploadProgress(this.state, job, asker);
  }

  /** How many attempts have results on their nodes: that are being uploaded, and in all. */
  retained(): { uploading: number; all: number } {
    const all = [...this.state.retained.values()];
    return { uploading: all.filter(({ record }) => isBeingUploaded(record)).length, all: all.length };
  }

  /**
   * Why each of these jobs waits. Those that are not live are left out. Beyond the limit, reasons are general. They
   * quote nothing from inside a job unless `asker` may see it.
   */
  why(jobs: JobId[], mostLooksAtNodes?: number, asker?: UserRecord): WhyView[] {
    const explainer = new Explainer(this.state, mostLooksAtNodes, asker);
    return jobs.flatMap((id) => this.state.jobs.get(id) ?? []).map((job) => explainer.why(job));
  }
}

function byName(a: { name: string }, b: { name: string }): number {
  return a.name < b.name ? -1 : 1;
}
