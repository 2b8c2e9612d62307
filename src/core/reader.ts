import type { JobId } from "../model/base/ids.ts";
import type { FleetRecord } from "../model/fleet/records.ts";
import type { AttemptRecord } from "../model/records/attempt.ts";
import type { Route } from "../model/records/service.ts";
import type { UserRecord } from "../model/records/user.ts";
import type { TemplateRecord } from "../model/records/workflow.ts";
import type { ReservationRecord } from "../model/reservation/record.ts";
import type { PodReason } from "../model/wire/kube-protocol.ts";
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
import type { LiveUse, NodeSelection } from "./explain/overview.ts";

/** The questions that only live state can answer. None changes anything. */
export interface Reader {
  nodes(): NodeView[];
  queues(): QueueView[];
  users(): UserView[];
  /** What a token for that one node is signed for, if a node or a fleet has the name. */
  joinSubject(node: string): string | undefined;
  secrets(user: string): SecretView[];
  /** A user's own, and everyone's. */
  templates(user: string): TemplateRecord[];
  fleets(): FleetView[];
  fleetRecords(): FleetRecord[];
  routes(): Route[];
  reservations(): ReservationView[];
  reservationRecord(name: string): ReservationRecord | undefined;
  /** Without the attempts that have ended. */
  timeline(selection: NodeSelection, fromMs: number, toMs: number): Timeline;
  overview(): Overview;
  liveUse(): LiveUse;
  whyPods(uids: string[]): PodReason[];
  /** That task's, or that of the lowest index that has one. */
  liveAttempt(job: JobId, index?: number): AttemptRecord | undefined;
  /** How the uploads of a job's results stand, whether it is live or not. */
  uploads(job: JobId, asker?: UserRecord): Pick<WhyView, "reason" | "upload"> | undefined;
  /** How many attempts have results on their nodes: that are being uploaded, and in all. */
  retained(): { uploading: number; all: number };
  /**
   * Why each of these jobs waits. Those that are not live are left out. Beyond the limit, reasons are general. They
   * quote nothing from inside a job unless `asker` may see it.
   */
  why(jobs: JobId[], mostLooksAtNodes?: number, asker?: UserRecord): WhyView[];
}
