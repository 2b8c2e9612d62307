import type { CredentialRecord } from "../base/credentials.ts";
import type { Hash, JobId } from "../base/ids.ts";
import type { TaskPageRecord } from "../base/task-pages.ts";
import type { FleetRecord } from "../fleet/records.ts";
import type { Program } from "../job/program.ts";
import type { NodeRecord } from "../node/node.ts";
import type { QueuesRecord, SubmitterRecord } from "../queue/records.ts";
import type { ReservationRecord } from "../reservation/record.ts";
import type { AppRecord } from "./app.ts";
import type { AttemptRecord } from "./attempt.ts";
import type { ClusterEvent } from "./events.ts";
import type { JobRecord } from "./job.ts";
import type { QuorumRecord } from "./quorum.ts";
import type { SecretRecord, UserRecord } from "./user.ts";
import type { StepRecord, TemplateRecord } from "./workflow.ts";

/** The records taken together: what a server loads from the store, and what a batch commits to it. */

/** The highest id of each kind that a cluster has given out. `instance` is the number in a fleet's instance names. */
export type IssuedIds = Record<"job" | "attempt" | "reservation" | "instance", number>;

export interface Counters {
  /** The incarnation in which these were last committed. A restore leaves it behind the identity's. */
  incarnation: string;
  lastJob: number;
  lastAttempt: number;
  lastReservation: number;
  lastSeq: number;
  /** From a restore until the next load: what the store that it replaced had given out. */
  replaced?: IssuedIds;
  /** Where a new fleet starts to number its instances. */
  instanceBase?: number;
  nowMs: number;
  clock?: ClockRecord;
  /** Up to this step of the history, `berth mend-time` has rewritten the times. */
  mendedSeq?: number;
}

/** What a leader knows of its clock, by which the next one checks its own. */
export interface ClockRecord {
  /** The boot of the leader's machine, and cluster time less that machine's boot clock. */
  boot: string;
  bootedAtMs: number;
  /** Recent advances of cluster time that no boot clock saw pass, and when pruning may count each. */
  leaps: { byMs: number; countsAtMs: number }[];
}

/** Fixed when the cluster is created, except that a restore gives it a new incarnation. */
export interface ClusterIdentity {
  incarnation: string;
  /** Of the tokens that the cluster began with. Each counts until it is rotated. */
  joinTokenHash: Hash;
  bridgeTokenHash: Hash;
  /** The hashes of the tokens that restores issued, each with the hash of the token that it stands in for. */
  tokenAliases?: Record<Hash, Hash>;
  /** Names the key that seals secrets, which is not in the store. */
  secretsKeyId: string;
  /** The cluster's own TLS certificate and key, in PEM. */
  certificate: string;
  privateKey: string;
}

/** Text stored by its hash: a payload, a list of item chunks, or a chunk. It goes when no job refers to it. */
export interface Content {
  hash: Hash;
  text: string;
}

/** What a job needs kept for as long as it is: these contents and blobs, and all that the job `inherits` from has. */
export interface JobReferences {
  job: JobId;
  contents: Content[];
  /** Contents that were stored ahead of the job. */
  staged?: Hash[];
  blobs?: Hash[];
  inherits?: JobId;
}

/** What is stored of jobs beside their records. Steps are in order of job and number. */
export interface JobParts {
  taskPages: TaskPageRecord[];
  quorums: QuorumRecord[];
  steps: StepRecord[];
  programs: { hash: Hash; program: Program }[];
}

/** All live state: what a server loads. Jobs, attempts and reservations are in order of id. */
export interface Snapshot extends JobParts {
  incarnation: string;
  /** Null before the first commit. */
  counters: Counters | null;
  queues: QueuesRecord | null;
  users: UserRecord[];
  credentials: CredentialRecord[];
  secrets: SecretRecord[];
  templates: TemplateRecord[];
  fleets: FleetRecord[];
  nodes: NodeRecord[];
  submitters: SubmitterRecord[];
  /** Those not completed. */
  apps: AppRecord[];
  /** Those whose `endedAtMs` is null, and those jobs' parts. */
  reservations: ReservationRecord[];
  jobs: JobRecord[];
  /** Jobs that have ended, and are still in the `waitsFor` of a live one. */
  awaited: JobRecord[];
  attempts: AttemptRecord[];
  /** Attempts that have ended, and of whose results some are still on their nodes. */
  retained: AttemptRecord[];
}

/** What one batch changed. Each record replaces the one with its key, and appears once. */
export interface Changes extends Omit<JobParts, "programs"> {
  counters: Counters;
  queues: QueuesRecord | null;
  users: UserRecord[];
  removedUsers: string[];
  credentials: CredentialRecord[];
  secrets: SecretRecord[];
  removedSecrets: { user: string; name: string }[];
  templates: TemplateRecord[];
  removedTemplates: { user: string | null; name: string }[];
  fleets: FleetRecord[];
  removedFleets: string[];
  nodes: NodeRecord[];
  removedNodes: string[];
  submitters: SubmitterRecord[];
  apps: AppRecord[];
  reservations: ReservationRecord[];
  jobs: JobRecord[];
  jobReferences: JobReferences[];
  attempts: AttemptRecord[];
  /** Attempts that ended in an earlier batch, and of whose results there is news. */
  amended: AttemptRecord[];
  events: ClusterEvent[];
}
