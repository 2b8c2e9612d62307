import type { ClusterTokenKind } from "../base/credentials.ts";
import type { AttemptId, JobId, ReservationId } from "../base/ids.ts";
import type { JobState } from "../base/states.ts";
import type { FleetMember } from "../fleet/records.ts";
import type { OpenTo } from "../node/access.ts";
import type { NodeInfo } from "../node/node.ts";
import type { QueuesRecord } from "../queue/records.ts";
import type { ReservationRecord } from "../reservation/record.ts";
import type { AppState } from "./app.ts";
import type { JobTerms } from "./job.ts";

/** What each type of event says. Attempts have no events: their records are their history. */
export type EventBody =
  | { type: "job.submitted"; job: JobId; user: string; queue: string; tasks: number }
  | { type: "job.changed"; job: JobId; by: string; from: JobTerms; to: JobTerms }
  | { type: "job.started"; job: JobId }
  | { type: "job.requeued"; job: JobId; by: string; tasks: string | null }
  | { type: "job.cancelled"; job: JobId; by: string; tasks: string | null }
  | { type: "job.retried"; job: JobId; by: string; tasks: string | null; reopened: number }
  | { type: "job.suspended" | "job.resumed"; job: JobId; by: string | null }
  | { type: "job.bound" | "job.unbound"; job: JobId; reservation: ReservationId }
  | { type: "job.preempting"; job: JobId; victims: AttemptId[] }
  | { type: "job.ended"; job: JobId; state: JobState; reason: string | null }
  | { type: "step.resumed"; job: JobId; step: number; by: string }
  | { type: "schedule.updated"; job: JobId; by: string }
  /** `dueAtMs` is the occurrence. */
  | { type: "schedule.fired"; job: JobId; run: JobId; dueAtMs: number }
  | { type: "schedule.skipped"; job: JobId; dueAtMs: number; reason: string }
  /** `reopened`: how many of the job's tasks that it had run unchecked are now to be checked. */
  | { type: "job.outvoted"; job: JobId; node: string; attempt: AttemptId; reopened: number }
  | { type: "template.set" | "template.removed"; user: string | null; name: string; by: string }
  | { type: "service.updated"; job: JobId; by: string; version: number }
  /** `by` is null for autoscaling. */
  | { type: "service.scaled"; job: JobId; by: string | null; from: number; to: number }
  | { type: "service.rolled-out"; job: JobId; version: number }
  | { type: "fleet.applied" | "fleet.removing"; fleet: string; by: string }
  | { type: "fleet.removed"; fleet: string }
  | { type: "fleet.member"; fleet: string; node: string; to: FleetMember["state"] | "gone" }
  | { type: "fleet.failed"; fleet: string; node: string; cause: string }
  | { type: "secret.set" | "secret.removed"; user: string; name: string }
  /** A node joined, came back after being lost, or says something new about itself. */
  | { type: "node.joined"; node: string; info: NodeInfo; credential?: string; rejoined?: true }
  | { type: "node.lost"; node: string }
  | { type: "node.drained" | "node.undrained"; node: string; by: string }
  /** `revoked` names the credential with which no node may join any more. */
  | { type: "node.removed"; node: string; by: string; revoked?: string }
  /** Whom it is now open to. `by` is null for a node that is opened as it joins. */
  | { type: "node.opened"; node: string; to: OpenTo; by: string | null }
  | { type: "fleet.opened"; fleet: string; to: OpenTo; by: string | null }
  /** The whole tree as it now is. `by` is null when a queue was made on demand or finished draining. */
  | { type: "queues.changed"; by: string | null; queues: QueuesRecord }
  | { type: "app.changed"; user: string; app: string; generation: number; from: AppState | null; to: AppState }
  /** These three carry the whole reservation as it now is. `moved`: nodes were replaced or added. */
  | { type: "reservation.granted" | "reservation.changed" | "reservation.moved"; reservation: ReservationRecord }
  | { type: "reservation.degraded"; id: ReservationId; name: string; missing: string[] }
  | {
      type: "reservation.repaired" | "reservation.opened" | "reservation.closed";
      id: ReservationId;
      name: string;
    }
  | { type: "reservation.ended" | "reservation.cancelled"; id: ReservationId; name: string }
  /** Version 1 of the store did not record `admin`. */
  | { type: "user.added" | "user.changed"; user: string; by: string; admin?: boolean }
  | { type: "user.disabled" | "user.enabled" | "user.removed"; user: string; by: string }
  | { type: "token.rotated"; token: ClusterTokenKind; by: string }
  | { type: "cluster.restored" }
  | { type: "server.leading" };

/** `seq` orders events, placements and ends of attempts in one history. `epoch` is the deciding leader's. */
export type ClusterEvent = EventBody & { seq: number; atMs: number; epoch: number };
