import type { TokenSeeds } from "../model/base/credentials.ts";
import type { Cancel } from "../model/base/host.ts";
import type { AttemptId, Hash, JobId } from "../model/base/ids.ts";
import type { JobState } from "../model/base/states.ts";
import type { AppRecord } from "../model/records/app.ts";
import type { AttemptRecord } from "../model/records/attempt.ts";
import type { ClusterEvent } from "../model/records/events.ts";
import type { JobRecord } from "../model/records/job.ts";
import type { QuorumRecord } from "../model/records/quorum.ts";
import type { Changes, ClusterIdentity, Content, Counters, Snapshot } from "../model/records/stored-state.ts";
import type { UserRecord } from "../model/records/user.ts";
import type { StepRecord, StepState } from "../model/records/workflow.ts";
import type { ReservationRecord } from "../model/reservation/record.ts";
import type { Past, PastQuery } from "../model/wire/requests.ts";
import type { UsageView } from "../model/wire/views.ts";
import type { FairLimiter } from "../platform/fairness/fair-limiter.ts";

/** Every failure of a store is one of these, with a message for people. */
export class StoreError extends Error {
  constructor(
    /**
     * `fenced`: another server has taken the lease, and nothing was written. `full`: no space, and nothing was
     * written. `unavailable`: a write may or may not have happened. `unusable`: damaged, too new, or in use.
     */
    readonly kind: "fenced" | "full" | "unavailable" | "unusable",
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** `id` is new with each server process; `url` is where the other servers forward to. */
export interface LeaseHolder {
  id: string;
  url: string;
}

/** `databaseMs` is what the database's clock showed, if it has one of its own. */
export type LeaseOutcome =
  { held: true; epoch: number; databaseMs?: number } | { held: false; leader: LeaseHolder | null; expiresInMs: number };

/** A changing request that took effect, kept so that a repeat gets the same answer. */
export interface RequestRecord {
  /** The caller's name and the caller's own key, joined. */
  key: string;
  /** Tells a repeat from another request that reuses the key. */
  fingerprint: Hash;
  reply: unknown;
  atMs: number;
}

export interface Commit extends Changes {
  requests: RequestRecord[];
}

/** What the commit loop needs. The simulator has a virtual one. */
export interface LeaderStore {
  /**
   * Takes the lease if it is free, has run out or is this holder's, under a new epoch. Once this has answered, no
   * commit of an earlier epoch can take effect, not even one that was under way.
   */
  acquire(holder: LeaseHolder, leaseMs: number): Promise<LeaseOutcome>;
  /** False if a later epoch has begun. Does not wait behind a slow commit or load. */
  renew(epoch: number, leaseMs: number): Promise<boolean>;
  release(epoch: number): Promise<void>;
  load(): Promise<Snapshot>;
  /** Sees every commit that has been answered. */
  loadPast(query: PastQuery & { requests: string[] }): Promise<Past & { requests: RequestRecord[] }>;
  /** All or nothing, durable when it answers, and only while `epoch` is the latest. Does not change `commit`. */
  commit(epoch: number, commit: Commit): Promise<void>;
  content(hash: Hash): Promise<string | undefined>;
  /**
   * Deletes a bounded part of what ended before `historyBeforeMs` and of the requests before `requestsBeforeMs`, and
   * says whether more remains. Fenced like a commit. What `berth audit` needs to check the rest stays.
   * It must not run between a `loadPast` and the commit that rests on it, which could revive a job that has just gone.
   */
  prune(epoch: number, cutoffs: { historyBeforeMs: number; requestsBeforeMs: number }): Promise<Pruned>;
}

export interface Pruned {
  more: boolean;
  /** The attempts that were deleted. Their nodes may still have results of them. */
  attempts: AttemptId[];
}

/** It finds the jobs of workflows' steps only by `workflow`. */
export interface JobFilter {
  user?: string;
  /** The queue, or any below it. */
  queue?: string;
  name?: string;
  /** Part of its name or its user's, in any case of ASCII letters. */
  search?: string;
  app?: string;
  /** The runs of this schedule. */
  schedule?: JobId;
  /** The jobs of this workflow's steps. */
  workflow?: JobId;
  states?: JobState[];
  /** Only those that have not ended. */
  live?: boolean;
  /** Only those with a higher id. */
  after?: number;
  /** Newest first, from below this id. */
  before?: number;
  limit: number;
}

export interface TaskQuery {
  from: number;
  limit: number;
  states?: StoredTaskState[];
}

export interface StepQuery {
  /** What they are ordered and chosen by. Only runs and pauses have a `task`. */
  by: "number" | "task";
  from?: number;
  among?: number[];
  /** It leaves out the steps that are superseded. */
  states?: StepState[];
  limit: number;
}

export type StepTaskQuery = Omit<StepQuery, "by">;

export interface EventQuery {
  after?: number;
  job?: JobId;
  /** Also those of the jobs of workflows' steps. */
  steps?: boolean;
  limit: number;
}

/**
 * Reads of committed state, which never wait behind the commit loop for long. A workflow's attempts are those of its
 * steps' jobs.
 */
export interface StoreQueries {
  job(id: JobId): Promise<JobRecord | undefined>;
  jobs(filter: JobFilter): Promise<JobRecord[]>;
  /** The same in small parts, each read when it is asked for and as things then stand. None is empty. */
  jobsInParts(filter: JobFilter): AsyncIterable<JobRecord[]>;
  /**
   * One consistent view of a job and up to `limit` of its tasks, from position `from` on, in order. `states` narrows
   * them by what the job's pages and its `cancelled` flag say. Attempts are oldest first, and carry their output.
   */
  tasks(job: JobId, query: TaskQuery): Promise<JobTasks<StoredTask>>;
  /** The same for a workflow. */
  stepTasks(job: JobId, query: StepTaskQuery): Promise<JobTasks<StepTask>>;
  steps(job: JobId, query: StepQuery): Promise<StepRecord[]>;
  stepsInParts(job: JobId, query: StepQuery): AsyncIterable<StepRecord[]>;
  /** Of those of the positions that have one, in order. */
  quorums(job: JobId, positions: number[]): Promise<QuorumRecord[]>;
  attempt(id: AttemptId): Promise<AttemptRecord | undefined>;
  /** A job's attempts that ended after `afterSeq`, in the order that they did. */
  endedAttempts(job: JobId, afterSeq: number, limit: number): Promise<AttemptRecord[]>;
  /** In order of id. */
  liveAttempts(job: JobId, limit: number): Promise<AttemptRecord[]>;
  /** Those of whose results some are missing, in order of id. */
  incompleteAttempts(job: JobId, limit: number): Promise<AttemptRecord[]>;
  /** In order: the first `limit` after `after`, or without it the last `limit`. */
  eventsInParts(query: EventQuery): AsyncIterable<ClusterEvent[]>;
  /** Newest first. */
  apps(query: { live: boolean; limit: number }): Promise<AppRecord[]>;
  endedReservations(limit: number): Promise<ReservationRecord[]>;
  /** What attempts held between the two instants, by user and queue. */
  usage(fromMs: number, toMs: number): Promise<UsageView[]>;
}

/** Attempts that were placed within one step of time and ended within one. Steps are counted from 1970. */
export interface UsageSpan {
  firstStep: number;
  lastStep: number;
  resource: string;
  amount: number;
  /** Amount times milliseconds: from the start of the first step to their placement, and of the last to their end. */
  beforePlacement: number;
  beforeEnd: number;
}

/** The reads behind the web page's charts. */
export interface Charts {
  /** Those that overlap the period, the last to end first, without their output. */
  endedOnNode(node: string, fromMs: number, toMs: number, limit: number): Promise<AttemptRecord[]>;
  jobNames(ids: JobId[]): Promise<Map<JobId, string>>;
  /** Of the attempts that ended within that part of the history. Those that ended before `sinceMs` may be left out. */
  usageSpans(query: { afterSeq: number; throughSeq: number; sinceMs: number; stepMs: number }): Promise<UsageSpan[]>;
  /** For each state, how many tasks have it in each run of `perCell` positions. */
  countTasks(job: JobRecord, from: number, count: number, perCell: number): Promise<Record<StoredTaskState, number[]>>;
}

export type StoredTaskState = "pending" | "running" | "succeeded" | "failed" | "cancelled";

export interface StoredTask {
  position: number;
  state: StoredTaskState;
  attempts: AttemptRecord[];
  quorum?: QuorumRecord;
}

/** A job and some of its tasks, as of one moment. Undefined if there is no such job. */
export type JobTasks<Task> = { job: JobRecord; tasks: Task[] } | undefined;

export interface StepTask {
  step: StepRecord;
  /** Of all its tries. */
  attempts: AttemptRecord[];
}

/**
 * One step of the history, in the order of `seq`. An attempt appears when placed and, if it has, when it ended, both
 * times without its output.
 */
export type HistoryEntry =
  | { kind: "event"; seq: number; event: ClusterEvent }
  | { kind: "placed" | "ended"; seq: number; attempt: AttemptRecord };

/** One consistent view of all that is stored, for `berth audit`. */
export interface History {
  /**
   * Null if nothing has been pruned. Otherwise the history is whole after `seq`. From before it there remain the jobs
   * that ended later or are live, with their events and attempts, and the events that say how the nodes, queues and
   * reservations stood at that point.
   */
  prunedTo: { seq: number; atMs: number } | null;
  counters: Counters | null;
  entries(): AsyncIterable<HistoryEntry[]>;
  jobs(ids: JobId[]): Promise<JobRecord[]>;
  liveJobIds(): Promise<JobId[]>;
}

/** A piece of a store's whole state, in a form that any store can take back. */
export type DumpPart =
  | { kind: "start"; schemaVersion: number; epoch: number }
  | { kind: "rows"; table: string; rows: (string | number | null)[][] }
  /** Blobs to which the rows refer. */
  | { kind: "blobs"; hashes: Hash[] };

/** Stores contents ahead of the commit of their job. They are kept until `release`, and then only if a job has them. */
export interface ContentStage {
  add(contents: Content[]): Promise<void>;
  release(): void;
}

export interface UploadRecord {
  /** Tells apart people who had the same name, and a person's results from their uploads. */
  user: string;
  blob: Hash;
  bytes: number;
  atMs: number;
}

/** What each user has put into the blob store. As with a commit, only the latest epoch can write. */
export interface Uploads {
  /** In all, or by that one blob. */
  uploadedBytes(user: string, blob?: Hash): Promise<number>;
  noteUpload(epoch: number, upload: UploadRecord): Promise<void>;
  /** Forgets the uploads from before that instant to which no job refers. */
  forgetUploads(epoch: number, beforeMs: number): Promise<void>;
}

/** Somebody on whose behalf the store is read. */
export interface Requester {
  user: string;
  /** Awaited before each of the database's answers is worked on. If it rejects, the read fails. */
  pace(): Promise<void>;
  /** Waits for one of the limiter's slots. It rejects if the requester leaves first. */
  take(limiter: FairLimiter): Promise<Cancel>;
  /** Says how long one of the server's own threads has worked on a read. */
  chargeThread(ms: number): void;
}

export interface Store extends LeaderStore, StoreQueries, Charts, Uploads {
  /** The same store, whose reads count against that user's limits. Otherwise they count against the server's own. */
  for(requester: Requester): Store;
  stage(epoch: number): ContentStage;
  identity(): Promise<ClusterIdentity | undefined>;
  tokenSeeds(): Promise<TokenSeeds>;
  /** Creates the cluster with its first administrator, unless one exists. Says whether this call did. */
  create(identity: ClusterIdentity, admin: UserRecord): Promise<boolean>;
  /** For a restore, while no server runs. */
  replaceIdentity(identity: ClusterIdentity): Promise<void>;
  history<T>(read: (history: History) => Promise<T>): Promise<T>;
  /** Those of the blobs to which no stored job or attempt refers. */
  unreferencedBlobs(hashes: Hash[]): Promise<Hash[]>;
  /** One consistent view of everything. The database keeps old data for it, so take it without delay. */
  dump(): AsyncIterable<DumpPart>;
  /**
   * Takes a dump, all or nothing, as a new incarnation. Refuses while a server holds the lease, or if there is a
   * cluster already and `replace` is not set. What a store of the same cluster had ended stays ended.
   */
  restore(parts: AsyncIterable<DumpPart>, options: { replace: boolean }): Promise<Revocations | undefined>;
  /** While no server runs: if cluster time is ahead of `nowMs`, rewrites the stored times, all or nothing, to end there. */
  mendTime(nowMs: number): Promise<{ aheadMs: number }>;
  close(): Promise<void>;
}

/** The names of those whose access worked when a backup was made, and has not come back with it. */
export interface Revocations {
  /** Of what was ended after this time, in ISO 8601, the restore knows nothing. */
  knownUntil: string;
  disabled: string[];
  demoted: string[];
  unixUsers: string[];
  userTokens: string[];
  clusterTokens: string[];
  serviceTokens: string[];
  nodes: string[];
}
