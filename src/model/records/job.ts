import type { AttemptId, Hash, JobId, ReservationId } from "../base/ids.ts";
import type { JobState, PublicKind } from "../base/states.ts";
import type { JobDefinition } from "../job/definition.ts";
import { policyOf, policyView } from "../job/policy.ts";
import type { JobKind, StopWhen, Submission } from "../job/submission.ts";
import type { PlaceholderRecord, PodRecord } from "../kube/spec.ts";
import type { ScheduleSpec } from "../schedule/spec.ts";
import type { StepLink } from "./attempt.ts";
import type { VerifyRecord } from "./quorum.ts";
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
export interface Nomination {
  /** By rank. */
  nodes: string[];
  victims: AttemptId[];
}

export interface GangPlacement {
  masterPort: number;
  /** By rank. */
  peers: { node: string; address: string; gpus: number }[];
}

export interface GangRecord {
  stopWhen: StopWhen;
  /** While it has attempts: what each rank is told of the others. */
  placement: GangPlacement | null;
  /** While it is stopping: what becomes of it when its last rank has gone. */
  verdict: Verdict | null;
}

export interface ScheduleRecord {
  spec: ScheduleSpec;
  /** What each run is, less its program. */
  run: Omit<Submission, "program" | "samples">;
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

/** What the record of a job of any kind has. */
export interface CommonJobRecord {
  id: JobId;
  name: string;
  user: string;
  /** The user's groups at submission. */
  groups: string[];
  queue: string;
  app: { id: string; generation: number } | null;
  priority: number;
  reservation: { id: ReservationId; name: string } | null;
  definition: JobDefinition;
  /** The job that made it. */
  parent: JobId | null;
  /** Set if it is part of its parent, whose task it is a try of. */
  step?: StepLink;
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
  /** How often a job with steps has been suspended or resumed. Each step's job has the count that it has caught up with. */
  suspensions?: number;
  /** It counts against caps on running applications. */
  countsAsRunning: boolean;
  nominations: Nomination[];
  /** Set by its first `berth change`, so that the audit knows from the start what it was placed under. */
  submittedWith?: JobTerms;
}

/** A job's record, or with `Kind` that of one kind. Each kind has one field of its own. */
export type JobRecord<Kind extends JobKind = JobKind> = Extract<
  | (CommonJobRecord & { kind: "batch" })
  | (CommonJobRecord & { kind: "gang"; gang: GangRecord })
  | (CommonJobRecord & { kind: "verified"; verify: VerifyRecord })
  | (CommonJobRecord & { kind: "service"; service: ServiceRecord })
  | (CommonJobRecord & { kind: "workflow"; workflow: WorkflowRecord })
  | (CommonJobRecord & { kind: "schedule"; schedule: ScheduleRecord })
  | (CommonJobRecord & { kind: "pod"; pod: PodRecord })
  | (CommonJobRecord & { kind: "placeholder"; placeholder: PlaceholderRecord }),
  { kind: Kind }
>;

export function ofKind<Kind extends JobKind>(job: JobRecord | undefined, kind: Kind): JobRecord<Kind> | undefined {
  return job?.kind === kind ? (job as JobRecord<Kind>) : undefined;
}

export function publicKind({ kind }: JobRecord): PublicKind {
  return kind === "gang" || kind === "verified" ? "batch" : kind === "placeholder" ? "pod" : kind;
}

/** The content that holds the `Program` of a workflow, or of a schedule's runs. */
export function programHashOf(job: JobRecord): Hash | undefined {
  if (job.kind === "workflow") return job.definition.payload;
  return job.kind === "schedule" && job.schedule.run.work.kind === "workflow"
    ? job.schedule.run.definition.payload
    : undefined;
}

export function termsOf({ name, priority, queue, definition }: JobRecord): JobTerms {
  const { timeLimitMs, maxParallel, maxFailures } = policyView(definition.policy);
  return { name, priority, queue, timeLimitMs, maxParallel, maxFailures };
}

export function definitionWith({ definition }: JobRecord, terms: JobTerms): JobDefinition {
  return { ...definition, policy: policyOf({ ...definition.policy, ...terms }) };
}
