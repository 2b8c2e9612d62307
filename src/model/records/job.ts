import type { AttemptId, Hash, JobId, ReservationId } from "../base/ids.ts";
import type { JobKind, JobState } from "../base/states.ts";
import type { JobDefinition } from "../job/definition.ts";
import type { Submission } from "../job/submission.ts";
import type { HolderRecord, PodRecord } from "../kube/spec.ts";
import type { ScheduleSpec } from "../schedule/spec.ts";
import type { StepLink } from "./attempt.ts";
import type { ServiceRecord } from "./service.ts";
import type { WorkflowRecord } from "./workflow.ts";

/** What the store keeps. Every record is plain JSON; times are cluster time, in milliseconds since 1970. */

/** What `berth change` can change. */
export interface JobTerms {
  name: string;
  priority: number;
  queue: string;
  timeLimitMs: number | null;
  maxParallel: number | null;
  maxFailures: number | null;
}

/** Stopping tasks count as running, and those of a suspended job as pending. */
export interface TaskCounts {
  pending: number;
  running: number;
  succeeded: number;
  failed: number;
  cancelled: number;
}

/** What becomes of a task once its attempt has ended. */
export type Verdict = "succeeded" | "failed" | "cancelled" | "retry" | "retry-lost" | "requeue";

/** Capacity that preemption is clearing for a job, and that nothing else may take meanwhile. */
export interface Room {
  /** By rank. */
  nodes: string[];
  victims: AttemptId[];
}

export interface GangPlacement {
  masterPort: number;
  /** By rank. */
  peers: { node: string; address: string; gpus: number }[];
}

export interface ScheduleRecord {
  spec: ScheduleSpec;
  /** What each run is, less its program. */
  run: Submission;
  /** Null once it has no more. */
  nextAtMs: number | null;
  /** The occurrence that its latest run was for. */
  lastAtMs: number | null;
  runs: number;
  succeeded: number;
  failed: number;
  /** Why the latest occurrence made no run. Every user may read it. */
  lastSkipped: string | null;
  /** The error behind that, which may quote a condition or name a secret. */
  lastError?: string;
}

export interface JobRecord {
  id: JobId;
  kind: JobKind;
  name: string;
  user: string;
  /** The user's groups at submission. */
  groups: string[];
  queue: string;
  app: { id: string; generation: number } | null;
  priority: number;
  reservation: { id: ReservationId; name: string } | null;
  definition: JobDefinition;
  service?: ServiceRecord;
  workflow?: WorkflowRecord;
  schedule?: ScheduleRecord;
  /** Content holding the `Program` of a workflow, or of a schedule's runs. The core needs it. */
  program?: Hash;
  step?: StepLink;
  pod?: PodRecord;
  holder?: HolderRecord;
  /** The schedule that made it. */
  firedBy?: JobId;
  /** The nodes that have been outvoted in it. */
  distrusted?: string[];
  /** How many of its attempts, or of its steps', wait only for their results to be uploaded. */
  uploading?: number;

  state: JobState;
  /** Why it failed or was cancelled: for a failure, the `reason` of the attempt that first failed a task. */
  reason: string | null;
  counts: TaskCounts;
  submittedAtMs: number;
  startedAtMs: number | null;
  endedAtMs: number | null;
  /** When it last became free to start, or last had a start. */
  waitingSinceMs: number;
  /** Dependencies that have not ended, or whose end it has yet to be told. */
  waitsFor: JobId[];
  /** The whole job was cancelled: tasks that its pages show as pending are cancelled. */
  cancelled: boolean;
  suspended: boolean;
  /** Disabling its owner suspended it, so enabling them resumes it. */
  resumesWithOwner?: true;
  /** How often a workflow has been suspended or resumed. Each of its runs has the count that it has caught up with. */
  suspensions?: number;
  /** It counts against caps on running applications. */
  seated: boolean;
  /** For a gang that has attempts: what each rank is told of the others. */
  gangPlacement: GangPlacement | null;
  /** For a gang that is stopping: what becomes of it when its last rank has gone. */
  gangVerdict: Verdict | null;
  rooms: Room[];
  /** Set by its first `berth change`, so that the audit knows from the start what it was placed under. */
  submittedWith?: JobTerms;
}

/** The states of up to `TASKS_PER_PAGE` consecutive tasks. A page that was never stored is all pending. */
export interface TaskPageRecord {
  job: JobId;
  page: number;
  /** See task-pages.ts. */
  states: string;
  /** By position, for tasks that may run again: attempts so far, and how many of them failed or were lost. */
  tries: Record<number, Tries>;
}

export interface Tries {
  attempts: number;
  failures: number;
  losses: number;
}
