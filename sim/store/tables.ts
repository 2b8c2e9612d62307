import type { CredentialRecord } from "../../src/model/base/credentials.ts";
import type { AttemptId, Hash, JobId, ReservationId } from "../../src/model/base/ids.ts";
import { isOnNode } from "../../src/model/base/results.ts";
import type { TaskPageRecord } from "../../src/model/base/task-pages.ts";
import type { FleetRecord } from "../../src/model/fleet/records.ts";
import type { Program } from "../../src/model/job/program.ts";
import type { NodeRecord } from "../../src/model/node/node.ts";
import type { QueuesRecord, SubmitterRecord } from "../../src/model/queue/records.ts";
import type { AppRecord } from "../../src/model/records/app.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { ClusterEvent } from "../../src/model/records/events.ts";
import { type JobRecord, programHashOf } from "../../src/model/records/job.ts";
import type { QuorumRecord } from "../../src/model/records/quorum.ts";
import type { Counters, JobParts, Snapshot } from "../../src/model/records/stored-state.ts";
import type { SecretRecord, UserRecord } from "../../src/model/records/user.ts";
import type { StepRecord, TemplateRecord } from "../../src/model/records/workflow.ts";
import type { ReservationRecord } from "../../src/model/reservation/record.ts";
import type { Past, PastQuery } from "../../src/model/wire/requests.ts";
import { ownedKey } from "../../src/store/sql/rows.ts";
import type { Commit, RequestRecord } from "../../src/store/store.ts";

/** What has been through a real store has been through JSON. This loses the same things, without making the text. */
export function copy<T>(value: T): T {
  if (typeof value === "number") return (Number.isFinite(value) ? value : null) as T;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => copy(item) ?? null) as T;
  const result = {} as T;
  for (const name in value) if (value[name] !== undefined) result[name] = copy(value[name]);
  return result;
}

function fileIf<T extends { id: number }>(belongs: unknown, table: Map<T["id"], T>, record: T): void {
  if (belongs) table.set(record.id, record);
  else table.delete(record.id);
}

/** A database gives rows in the order of their keys, not in that in which they were written. */
function byKey<T>(records: Map<string, T>): T[] {
  return [...records.keys()].sort().map((key) => records.get(key) as T);
}

function byId<T extends { id: number }>(records: Map<unknown, T>): T[] {
  return [...records.values()].sort((a, b) => a.id - b.id);
}

function fileUnder<T extends { job: JobId }>(lists: Map<JobId, T[]>, place: number, record: T): void {
  const list = lists.get(record.job) ?? [];
  list[place] = record;
  lists.set(record.job, list);
}

export function isOfKubernetes(job: JobRecord | undefined): boolean {
  return job?.kind === "pod" || job?.kind === "placeholder";
}

export function appName(user: string, id: string): string {
  return `${user}/${id}`;
}

/** The virtual store's contents: all that has been committed, as records that nobody changes afterwards. */
export class Tables {
  incarnation = "first";
  counters: Counters | null = null;
  queues: QueuesRecord | null = null;
  prunedSeq = 0;
  prunedAtMs = 0;
  events: ClusterEvent[] = [];
  readonly users = new Map<string, UserRecord>();
  readonly credentials = new Map<string, CredentialRecord>();
  readonly secrets = new Map<string, SecretRecord>();
  readonly templates = new Map<string, TemplateRecord>();
  readonly fleets = new Map<string, FleetRecord>();
  readonly nodes = new Map<string, NodeRecord>();
  readonly submitters = new Map<string, SubmitterRecord>();
  /** The latest generation of each. */
  readonly apps = new Map<string, AppRecord>();
  readonly liveReservations = new Map<ReservationId, ReservationRecord>();
  readonly jobs = new Map<JobId, JobRecord>();
  readonly liveJobs = new Map<JobId, JobRecord>();
  readonly pages = new Map<JobId, TaskPageRecord[]>();
  /** By number, and by position. */
  readonly steps = new Map<JobId, StepRecord[]>();
  readonly quorums = new Map<JobId, QuorumRecord[]>();
  readonly attempts = new Map<AttemptId, AttemptRecord>();
  /** Those that have capacity booked; those that wait for their uploads; and ended ones with results on their nodes. */
  readonly liveAttempts = new Map<AttemptId, AttemptRecord>();
  readonly uploadingAttempts = new Map<AttemptId, AttemptRecord>();
  readonly retainedAttempts = new Map<AttemptId, AttemptRecord>();
  readonly requests = new Map<string, RequestRecord>();
  readonly contents = new Map<Hash, string>();
  /** The contents that each job refers to. */
  readonly references = new Map<JobId, Hash[]>();

  private readonly programs = new Map<Hash, Program>();

  write(commit: Commit): void {
    this.counters = commit.counters;
    this.queues = commit.queues ?? this.queues;
    for (const name of commit.removedUsers) this.users.delete(name);
    for (const name of commit.removedNodes) this.nodes.delete(name);
    for (const name of commit.removedFleets) this.fleets.delete(name);
    for (const { user, name } of commit.removedSecrets) this.secrets.delete(`${user} ${name}`);
    for (const secret of commit.secrets) this.secrets.set(`${secret.user} ${secret.name}`, secret);
    for (const template of commit.removedTemplates) this.templates.delete(ownedKey(template));
    for (const template of commit.templates) this.templates.set(ownedKey(template), template);
    for (const fleet of commit.fleets) this.fleets.set(fleet.name, fleet);
    for (const user of commit.users) this.users.set(user.name, user);
    for (const record of commit.credentials) this.credentials.set(record.name, record);
    for (const node of commit.nodes) this.nodes.set(node.name, node);
    for (const standing of commit.submitters) this.submitters.set(`${standing.queue} ${standing.user}`, standing);
    for (const app of commit.apps) {
      const name = appName(app.user, app.id);
      if (app.generation >= (this.apps.get(name)?.generation ?? 0)) this.apps.set(name, app);
    }
    for (const reservation of commit.reservations)
      fileIf(reservation.endedAtMs === null, this.liveReservations, reservation);
    for (const job of commit.jobs) {
      this.jobs.set(job.id, job);
      fileIf(job.endedAtMs === null, this.liveJobs, job);
    }
    for (const attempt of [...commit.attempts, ...commit.amended]) this.fileAttempt(attempt);
    for (const page of commit.taskPages) fileUnder(this.pages, page.page, page);
    for (const step of commit.steps) fileUnder(this.steps, step.number, step);
    for (const quorum of commit.quorums) fileUnder(this.quorums, quorum.position, quorum);
    for (const request of commit.requests) this.requests.set(request.key, request);
    for (const { job, contents, inherits = job } of commit.jobReferences) {
      for (const { hash, text } of contents) this.contents.set(hash, text);
      const known = [job, inherits].flatMap((id) => this.references.get(id) ?? []);
      this.references.set(job, [...new Set([...known, ...contents.map(({ hash }) => hash)])]);
    }
    this.events.push(...commit.events);
  }

  snapshot(): Snapshot {
    const jobs = byId(this.liveJobs);
    return copy({
      incarnation: this.incarnation,
      counters: this.counters,
      queues: this.queues,
      users: byKey(this.users),
      credentials: byKey(this.credentials),
      secrets: byKey(this.secrets),
      fleets: byKey(this.fleets),
      nodes: byKey(this.nodes),
      submitters: byKey(this.submitters),
      apps: byKey(this.apps).filter((app) => app.state !== "completed"),
      reservations: byId(this.liveReservations),
      jobs,
      awaited: [...new Set(jobs.flatMap(({ waitsFor }) => waitsFor))]
        .filter((id) => !this.liveJobs.has(id))
        .flatMap((id) => this.jobs.get(id) ?? []),
      ...this.partsOf(jobs.map(({ id }) => id)),
      templates: byKey(this.templates),
      attempts: byId(new Map([...this.liveAttempts, ...this.uploadingAttempts])),
      retained: byId(this.retainedAttempts),
    });
  }

  loadPast(query: PastQuery & { requests: string[] }): Past & { requests: RequestRecord[] } {
    return copy({
      jobs: query.jobs.flatMap((id) => this.jobs.get(id) ?? []),
      ...this.partsOf(query.pagesOf),
      apps: query.apps
        .flatMap(({ user, id }) => this.apps.get(appName(user, id)) ?? [])
        .map(({ user, id, generation }) => ({ user, id, generation })),
      requests: query.requests.flatMap((key) => this.requests.get(key) ?? []),
    });
  }

  programOf(hash: Hash): Program {
    const program = this.programs.get(hash) ?? JSON.parse(this.contents.get(hash) as string);
    this.programs.set(hash, program);
    return program;
  }

  private fileAttempt(attempt: AttemptRecord): void {
    const { id, endedSeq, released, missing } = attempt;
    this.attempts.set(id, attempt);
    fileIf(endedSeq === null && !released, this.liveAttempts, attempt);
    fileIf(endedSeq === null && released, this.uploadingAttempts, attempt);
    fileIf(endedSeq !== null && missing?.some(isOnNode), this.retainedAttempts, attempt);
  }

  private partsOf(ids: JobId[]): JobParts {
    const hashes = new Set(
      ids.flatMap((id) => (this.jobs.has(id) && programHashOf(this.jobs.get(id) as JobRecord)) || []),
    );
    return {
      taskPages: ids.flatMap((id) => this.pages.get(id) ?? []),
      quorums: ids.flatMap((id) => this.quorums.get(id) ?? []),
      steps: ids.flatMap((id) => this.steps.get(id) ?? []),
      programs: [...hashes].map((hash) => ({ hash, program: this.programOf(hash) })),
    };
  }
}
