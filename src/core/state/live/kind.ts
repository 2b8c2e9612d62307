import type { Refused, Result } from "../../../model/base/refusal.ts";
import type { JobDefinition } from "../../../model/job/definition.ts";
import type { Program } from "../../../model/job/program.ts";
import type { JobKind, Submission } from "../../../model/job/submission.ts";
import type { CommonJobRecord, JobRecord } from "../../../model/records/job.ts";
import type { JobParts } from "../../../model/records/stored-state.ts";
import type { UserRecord } from "../../../model/records/user.ts";
import type { Reply } from "../../../model/wire/requests.ts";
import type { Controller } from "./controller.ts";
import type { Job, JobOf } from "./job.ts";
import type { Reservation } from "./reservation.ts";

/**
 * All that the layers below `kinds` know of a kind of job. A kind is one `KindModule` for the cluster, which holds its indexes,
 * and one `Controller` for each of its live jobs.
 */

/** How all jobs of a kind are treated. */
export interface Traits {
  /** It has no tasks on nodes itself, and makes other jobs. */
  makesJobs: boolean;
  /** Its tasks start all at once, and are cancelled, preempted and retried together. */
  together: boolean;
  /** Its first task gets a port of the cluster's choosing, on which the others reach it. */
  leaderPort: boolean;
  /** Its tasks run until they are stopped. No hold waits for them, and they move out of a reservation's way. */
  longRunning: boolean;
  /** Another system says who may run it. Users' rights, restores and fleets do not bear on it. */
  external: boolean;
  /** Its results are compared between nodes. They must be whole, and where a task may go depends on where it has been. */
  comparesResults: boolean;
}

export const NO_TRAITS: Traits = {
  makesJobs: false,
  together: false,
  leaderPort: false,
  longRunning: false,
  external: false,
  comparesResults: false,
};

/** What is stored of one job beside its record and its tasks' states. */
export type StoredParts = Partial<Pick<JobParts, "quorums" | "steps">> & { program?: Program | null };

/** A submission that has passed the checks, with its queue's defaults. */
export interface Admitted {
  owner: Pick<UserRecord, "name" | "groups">;
  submission: Submission;
  queue: string;
  definition: JobDefinition;
  reservation: Reservation | null;
}

/** A live job that a submission of the same name changes, in place of making another. */
export interface Replaceable {
  readonly job: Job;
  update(admitted: Admitted): Result<Reply<"submit">["change"]>;
}

export interface KindModule<Kind extends JobKind = JobKind> {
  readonly traits: Traits;
  /** Adds its own part to a new job's record. */
  newRecord(common: CommonJobRecord, submission: Submission<Kind>): JobRecord<Kind>;
  /** For a job that is new, retried or loaded. It changes nothing yet. */
  control(job: JobOf<Kind>, parts: StoredParts): Controller;
  /** After all nodes, jobs and attempts have been loaded. */
  loaded?(): void;
  replaceable?(user: string, name: string): Replaceable | undefined;
  /** Why no user may cancel the job, or otherwise change it. */
  refuseControl?(record: JobRecord<Kind>, isCancel: boolean): Refused | undefined;
}
