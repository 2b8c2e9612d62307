import type { SignOuts } from "./credentials.ts";
import type { Bundle, Harvest } from "./file-spec.ts";
import type { AttemptId, Hash, JobId, ReservationId } from "./ids.ts";
import type { HolderRecord, KubeInfo, PodRecord, Siting } from "./kube-spec.ts";
import type { AccessClass, OpenTo } from "./node-access.ts";
import type { QueueSettings, QueuesConfig } from "./queue-spec.ts";
import type { IndexRange } from "./ranges.ts";
import type { Submission } from "./requests.ts";
import type { Allowance, Repeat } from "./reservation-spec.ts";
import type { Resources } from "./resources.ts";
import type { Missing } from "./results.ts";
import type { ScheduleSpec } from "./schedule-spec.ts";
import type { Replica, ServiceRecord } from "./service-records.ts";
import type { AttemptState, Ending, JobKind, JobState, StopCause } from "./states.ts";
import type { NodeStanding, Verify } from "./verification.ts";
import type { WorkflowRecord } from "./workflow-records.ts";

/** What the store keeps. Every record is plain JSON; times are cluster time, in milliseconds since 1970. */

export interface GpuFilter {
  models: string[] | null;
  memoryBytes: number | null;
  vendor: string | null;
}

/** What one task takes of a node, and which nodes will do. */
export interface Shape {
  resources: Resources;
  labels?: Record<string, string>;
  gpu?: GpuFilter;
  /** Any of these. */
  fleets?: string[];
  /** Needs a container runtime. */
  container?: true;
  /** The port that a replica listens on. No two attempts on a node have the same. */
  port?: number | "auto";
  /** Those of a task, which are booked in the same way. */
  ports?: number[];
  /** Never stored: the core adds it to a job's demand, since it changes with the job's owner. */
  access?: AccessClass;
  /** Books the node's whole capacity, and is charged for it. */
  exclusive?: true;
  /** For Kubernetes' nodes alone. `apart`: no two tasks of its part share a node. */
  pod?: Siting & { apart?: true; neverPreempts?: true };
  /** For those nodes too. */
  portable?: true;
}

/** `count` tasks of one shape that start together. A job that is no gang has one part, of one. */
export interface Part {
  shape: Shape;
  count: number;
}

/**
 * What a job asks for. A service has one for each version, services and workflows gain tasks, and `JobTerms` can be
 * changed. Workflows and schedules have no parts: they make other jobs.
 */
export interface JobDefinition {
  parts: Part[];
  /** Set for a gang, whose tasks are its ranks. */
  gang: { stopWhen: "all-done" | "master-done" } | null;
  /** The indices of the job's tasks. A task's position, counted from 0, is its place among them. */
  indices: IndexRange[];
  taskCount: number;
  payload: Hash;
  /** Content that leads to the job's items and parameters: see `storeSweep`. */
  items: Hash | null;
  /** The names of the submitter's secrets that the payload refers to. */
  secrets: string[];
  maxParallel: number | null;
  timeLimitMs: number | null;
  stopGraceMs: number;
  retries: number;
  atMostOnce: boolean;
  preemptible: boolean;
  after: JobId[];
  afterAny: JobId[];
  /** Those of `afterAny` that must not succeed. */
  afterFailure?: JobId[];
  startAtMs: number | null;
  verify?: Verify;
  /** Once this many tasks have failed, no more start. */
  maxFailures?: number;
  warning?: Warning;
  requeueOnTimeout?: true;
}

/** A signal, such as `SIGUSR1`, that comes this long before a stop after which the task may run again. */
export interface Warning {
  signal: string;
  leadMs: number;
}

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

/** Which step of which workflow a job is a try of. */
export interface StepLink {
  workflow: JobId;
  number: number;
  task: number;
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

/** A stream's kept output: base64 when short, otherwise a blob. Null in a record means that there was none. */
export type OutputRef = { bytes: number; inline: string } | { bytes: number; blob: Hash };

/** When an attempt must make way for a reservation: SIGTERM at the first instant, SIGKILL at the second. */
export interface StopBy {
  termAtMs: number;
  killAtMs: number;
}

/** Why an attempt did not succeed. `incomplete`: its program did, but its results could not be kept whole. */
export type AttemptReason = "exit" | "timeout" | "memory" | "unstartable" | "lost" | "incomplete" | StopCause;

/** The moment at which an attempt gave back its capacity, and began to wait for its results to be uploaded. */
export interface Release {
  atMs: number;
  /** The last step of the history before it. */
  afterSeq: number;
  ending: Ending;
  /** Kept for its workflow until it ends. */
  harvest?: Harvest;
}

export interface AttemptRecord {
  id: AttemptId;
  job: JobId;
  position: number;
  index: number;
  /** How many attempts the task had before this one. */
  restartCount: number;
  user: string;
  queue: string;
  /** Set when it is charged to a reservation and not to quotas. */
  reservation: ReservationId | null;
  node: string;
  /** The only launcher that may start it. */
  launcher: string;
  resources: Resources;
  gpus: string[];
  /** Ports booked on the node: a replica's or the `MASTER_PORT` of a gang's rank 0, and then the task's own. */
  ports: number[];
  replica?: Replica;
  step?: StepLink;
  /** It was found running, so no promise about placements covers it. */
  adopted?: true;
  /** Set if its job's limit was changed while it ran. */
  timeLimitMs?: number;
  stopBy: StopBy | null;

  state: AttemptState;
  stopCause: StopCause | null;
  placedAtMs: number;
  /** By the node's account of cluster time. Null if it is not known to have started. */
  startedAtMs: number | null;
  released?: Release;
  /** When its capacity was returned. Null until it ends, which for one that was `released` is later. */
  endedAtMs: number | null;
  /** Its place in the history, in one sequence with the events, and the epoch of the leader that decided. */
  placedSeq: number;
  endedSeq: number | null;
  epoch: number;

  /** 128 plus the signal's number for a process that a signal ended. */
  exitCode: number | null;
  reason: AttemptReason | null;
  message: string | null;
  cpuMs: number | null;
  peakMemoryBytes: number | null;
  stdout: OutputRef | null;
  stderr: OutputRef | null;
  files?: Record<string, Bundle>;
  /** What these three lack. It is all that may change after the end, as its node delivers. */
  missing?: Missing[];
  /** Set in a verified job, where its result counts only if its ballot accepts it. */
  copy?: true;
}

export interface Gpu {
  /** What `CUDA_VISIBLE_DEVICES` calls it. */
  id: string;
  model: string | null;
  vendor: string | null;
  memoryBytes: number | null;
}

/** What an agent says about its machine. `capacity.gpus` is the length of `gpus`. */
export interface NodeInfo {
  capacity: Resources;
  gpus: Gpu[];
  labels: Record<string, string>;
  address: string;
  enforcesMemory: boolean;
  /** All its tasks run under one account. See node-access.ts. */
  sharedAccount?: true;
  /** How many equal blocks it is cut into. Without it, the node is shared. */
  blocks?: number;
  /** What runs its containers, if anything does. */
  runtime?: "podman" | "docker";
  /** The fleet that set it up, which must list it. */
  fleet?: string;
  kube?: KubeInfo;
  version: string;
}

export interface NodeRecord {
  name: string;
  /** The hash of the secret by which the agent that holds this name is known. */
  agent: Hash;
  info: NodeInfo;
  lost: boolean;
  draining: boolean;
  /** It took a removed node's name with a join token that that node may have had. See node-access.ts. */
  rejoined?: true;
  openTo?: OpenTo;
  standing?: NodeStanding;
}

export interface UserRecord {
  name: string;
  admin: boolean;
  groups: string[];
  /** The account under which a root agent runs this user's tasks. Null: the agent's own. */
  unixUser: string | null;
  tokenHash: Hash;
  allowance: Allowance | null;
  disabled?: true;
  /** Where the history stood then. What came earlier under this name was another person's. */
  added?: { seq: number; lastJob: number };
  /** A user of this name had been removed before. */
  namesake?: true;
  /** When it was added or last changed. A restore goes by this to tell which of two records is the later. */
  changedAtMs?: number;
  signOuts?: SignOuts;
}

/** One of a user's secrets. The core carries it but cannot read it. */
export interface SecretRecord {
  user: string;
  name: string;
  sealed: string;
  setAtMs: number;
}

export interface QueuesRecord {
  /** Null until one is applied. */
  config: QueuesConfig | null;
  /** Queues that the configuration does not list, parents first: made on demand, or removed and draining. */
  unlisted: { path: string; leaf: boolean; draining: boolean; settings: QueueSettings }[];
}

/** What a leaf queue remembers of a submitter. It is kept only where the queue's order uses it. */
export interface StandingRecord {
  queue: string;
  user: string;
  /** A moving average of the resources held, as it stood at `atMs`. */
  pastUse: Resources;
  atMs: number;
  lastRunsMs: number[];
}

export type AppState = "accepted" | "running" | "completing" | "completed";

/** One generation of one user's application id. */
export interface AppRecord {
  user: string;
  id: string;
  generation: number;
  state: AppState;
  createdAtMs: number;
  /** While completing, when it will complete; afterwards, when it did. */
  completesAtMs: number | null;
}

export type ReservationTarget =
  | { kind: "nodes"; count: number; labels: Record<string, string> }
  | { kind: "hosts"; hosts: string[] }
  | { kind: "all"; labels: Record<string, string> }
  | { kind: "part"; resources: Resources; labels: Record<string, string> };

export type ReservationState = "waiting" | "active" | "ended" | "cancelled";

export interface ReservationRecord {
  id: ReservationId;
  name: string;
  owner: string;
  users: string[];
  groups: string[];
  maintenance: boolean;
  removeOnIdle: boolean;
  target: ReservationTarget;
  repeat: Repeat | null;
  /** When each window that has not closed yet opens, in order. After the last has closed, that one alone. */
  startsMs: number[];
  durationMs: number;
  /**
   * Whole, or `target.resources` of each. `capacity` is what a replacement must have. A slot whose node was
   * `removed` claims nothing, not even of a node that joins under that name.
   */
  nodes: { name: string; capacity: Resources; removed?: true }[];
  state: ReservationState;
  /** Some of its nodes cannot be used, and nothing could replace them. */
  degraded: boolean;
  /** A job has started in it since its last window closed. */
  used: boolean;
  createdAtMs: number;
  endedAtMs: number | null;
}
