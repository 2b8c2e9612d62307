import type { CredentialRecord } from "../../src/model/base/credentials.ts";
import type { AttemptId, Hash, JobId, ReservationId } from "../../src/model/base/ids.ts";
import { isOnNode } from "../../src/model/base/results.ts";
import type { FleetRecord } from "../../src/model/fleet/records.ts";
import type { Program } from "../../src/model/job/program.ts";
import type { NodeRecord } from "../../src/model/node/node.ts";
import type { QueuesRecord, StandingRecord } from "../../src/model/queue/records.ts";
import type { AppRecord } from "../../src/model/records/app.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { ClusterEvent } from "../../src/model/records/events.ts";
import type { JobRecord, TaskPageRecord } from "../../src/model/records/job.ts";
import type { BallotRecord } from "../../src/model/records/quorum.ts";
import type { Counters, JobParts, Snapshot } from "../../src/model/records/stored-state.ts";
import type { SecretRecord, UserRecord } from "../../src/model/records/user.ts";
import type { StepRecord } from "../../src/model/records/workflow.ts";
import type { ReservationRecord } from "../../src/model/reservation/record.ts";
import type { Past, PastQuery } from "../../src/model/wire/requests.ts";
import type { Commit, RequestRecord } from "../../src/store/store.ts";

/** What has been through a real store has been through JSON. This loses the same things, without making the text. */
export function copy<T>(value: T): T {
  if (typeof value === "number") return (Number.isFinite(value) ? value : null) as T;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => copy(item) ?? null) as T;
  const twin = {} as T;
  for (const name in value) if (value[name] !== undefined) twin[name] = copy(value[name]);
  return twin;
}

function copyAll<T>(records: T[]): T[] {
  return records.length === 0 ? records : copy(records);
}

function file<Id, T extends { id: Id; endedAtMs: number | null }>(record: T, all: Map<Id, T>, live: Map<Id, T>): void {
  all.set(record.id, record);
  if (record.endedAtMs === null) live.set(record.id, record);
  else live.delete(record.id);
}

function byId<T extends { id: number }>(records: Map<unknown, T>): T[] {
  return [...records.values()].sort((a, b) => a.id - b.id);
}

function fileUnder<T extends { job: JobId }>(lists: Map<JobId, T[]>, place: number, record: T): void {
  const list = lists.get(record.job) ?? [];
  list[place] = record;
  lists.set(record.job, list);
}

/** The parts of a job's record are only ever replaced, but for those of services, workflows and schedules. */
function detachJob(job: JobRecord): JobRecord {
  const twin = { ...job };
  if (job.kind === "batch") return twin;
  twin.definition = { ...job.definition };
  if (job.service) twin.service = copy(job.service);
  if (job.workflow) twin.workflow = { ...job.workflow };
  if (job.schedule) twin.schedule = { ...job.schedule };
  return twin;
}

function detachAttempt(attempt: AttemptRecord): AttemptRecord {
  return attempt.replica || attempt.missing ? copy(attempt) : { ...attempt };
}

export function appName(user: string, id: string): string {
  return `${user}/${id}`;
}

/** The virtual store's contents: all that has been committed, as records that nobody changes afterwards. */
export class Tables {
  incarnation = "first";
  counters: Counters | null = null;
  queues: QueuesRecord | null = null;
  prunedTo: { seq: number; atMs: number } | null = null;
  events: ClusterEvent[] = [];
  readonly users = new Map<string, UserRecord>();
  readonly credentials = new Map<string, CredentialRecord>();
  readonly secrets = new Map<string, SecretRecord>();
  readonly fleets = new Map<string, FleetRecord>();
  readonly nodes = new Map<string, NodeRecord>();
  readonly standings = new Map<string, StandingRecord>();
  /** The latest generation of each. */
  readonly apps = new Map<string, AppRecord>();
  readonly reservations = new Map<ReservationId, ReservationRecord>();
  readonly liveReservations = new Map<ReservationId, ReservationRecord>();
  readonly jobs = new Map<JobId, JobRecord>();
  readonly liveJobs = new Map<JobId, JobRecord>();
  readonly pages = new Map<JobId, TaskPageRecord[]>();
  /** By number, and by position. */
  readonly steps = new Map<JobId, StepRecord[]>();
  readonly ballots = new Map<JobId, BallotRecord[]>();
  readonly attempts = new Map<AttemptId, AttemptRecord>();
  /** Those that have capacity booked; those that wait for their uploads; and ended ones with results on their nodes. */
  readonly liveAttempts = new Map<AttemptId, AttemptRecord>();
  readonly uploadingAttempts = new Map<AttemptId, AttemptRecord>();
  readonly retainedAttempts = new Map<AttemptId, AttemptRecord>();
  readonly requests = new Map<string, RequestRecord>();
  readonly contents = new Map<Hash, string>();

  private readonly programs = new Map<Hash, Program>();

  /** Parts a commit from the core's live records. Those of batch work are many, and their parts are only replaced. */
  detach(commit: Commit): Commit {
    return {
      ...commit,
      counters: { ...commit.counters },
      queues: commit.queues && copy(commit.queues),
      users: copyAll(commit.users),
      secrets: copyAll(commit.secrets),
      fleets: copyAll(commit.fleets),
      nodes: copyAll(commit.nodes),
      standings: commit.standings.map((standing) => ({ ...standing })),
      apps: commit.apps.map((app) => ({ ...app })),
      reservations: copyAll(commit.reservations),
      jobs: commit.jobs.map(detachJob),
      steps: commit.steps.map((step) => ({ ...step })),
      ballots: copyAll(commit.ballots),
      taskPages: commit.taskPages.map((page) => ({ ...page, tries: { ...page.tries } })),
      attempts: commit.attempts.map(detachAttempt),
      amended: commit.amended.map(detachAttempt),
    };
  }

  write(commit: Commit): void {
    this.counters = commit.counters;
    this.queues = commit.queues ?? this.queues;
    for (const name of commit.removedUsers) this.users.delete(name);
    for (const name of commit.removedNodes) this.nodes.delete(name);
    for (const name of commit.removedFleets) this.fleets.delete(name);
    for (const { user, name } of commit.removedSecrets) this.secrets.delete(`${user} ${name}`);
    for (const secret of commit.secrets) this.secrets.set(`${secret.user} ${secret.name}`, secret);
    for (const fleet of commit.fleets) this.fleets.set(fleet.name, fleet);
    for (const user of commit.users) this.users.set(user.name, user);
    for (const record of commit.credentials) this.credentials.set(record.name, record);
    for (const node of commit.nodes) this.nodes.set(node.name, node);
    for (const standing of commit.standings) this.standings.set(`${standing.queue} ${standing.user}`, standing);
    for (const app of commit.apps) {
      const name = appName(app.user, app.id);
      if (app.generation >= (this.apps.get(name)?.generation ?? 0)) this.apps.set(name, app);
    }
    for (const reservation of commit.reservations) file(reservation, this.reservations, this.liveReservations);
    for (const job of commit.jobs) file(job, this.jobs, this.liveJobs);
    for (const attempt of [...commit.attempts, ...commit.amended]) this.fileAttempt(attempt);
    for (const page of commit.taskPages) fileUnder(this.pages, page.page, page);
    for (const step of commit.steps) fileUnder(this.steps, step.number, step);
    for (const ballot of commit.ballots) fileUnder(this.ballots, ballot.position, ballot);
    for (const request of commit.requests) this.requests.set(request.key, request);
    for (const { contents } of commit.belongings) for (const { hash, text } of contents) this.contents.set(hash, text);
    this.events.push(...commit.events);
  }

  snapshot(): Snapshot {
    return copy({
      incarnation: this.incarnation,
      counters: this.counters,
      queues: this.queues,
      users: [...this.users.values()],
      credentials: [...this.credentials.values()],
      secrets: [...this.secrets.values()],
      fleets: [...this.fleets.values()],
      nodes: [...this.nodes.values()],
      standings: [...this.standings.values()],
      apps: [...this.apps.values()].filter((app) => app.state !== "completed"),
      reservations: byId(this.liveReservations),
      jobs: byId(this.liveJobs),
      awaited: [...new Set(byId(this.liveJobs).flatMap(({ waitsFor }) => waitsFor))]
        .filter((id) => !this.liveJobs.has(id))
        .flatMap((id) => this.jobs.get(id) ?? []),
      ...this.partsOf(byId(this.liveJobs).map(({ id }) => id)),
      templates: [],
      attempts: byId(new Map([...this.liveAttempts, ...this.uploadingAttempts])),
      retained: byId(this.retainedAttempts),
    });
  }

  loadPast(query: PastQuery & { requests: string[] }): Past & { requests: RequestRecord[] } {
    const { taskPages, ballots, steps, programs } = copy(this.partsOf(query.pagesOf));
    return {
      jobs: copyAll(query.jobs.flatMap((id) => this.jobs.get(id) ?? [])),
      taskPages,
      ballots,
      steps,
      programs,
      apps: query.apps.flatMap(({ user, id }) => this.apps.get(appName(user, id)) ?? []),
      requests: copyAll(query.requests.flatMap((key) => this.requests.get(key) ?? [])),
    };
  }

  programOf({ program: hash = "" }: JobRecord): Program {
    const program = this.programs.get(hash) ?? JSON.parse(this.contents.get(hash) as string);
    this.programs.set(hash, program);
    return program;
  }

  private fileAttempt(attempt: AttemptRecord): void {
    const { id, endedSeq, released, missing } = attempt;
    this.attempts.set(id, attempt);
    const fileIf = (belongs: unknown, table: Map<AttemptId, AttemptRecord>): unknown =>
      belongs ? table.set(id, attempt) : table.delete(id);
    fileIf(endedSeq === null && !released, this.liveAttempts);
    fileIf(endedSeq === null && released, this.uploadingAttempts);
    fileIf(endedSeq !== null && missing?.some(isOnNode), this.retainedAttempts);
  }

  private partsOf(ids: JobId[]): JobParts {
    const makers = ids.flatMap((id) => this.jobs.get(id) ?? []).filter(({ program }) => program);
    return {
      taskPages: ids.flatMap((id) => this.pages.get(id) ?? []),
      ballots: ids.flatMap((id) => this.ballots.get(id) ?? []),
      steps: ids.flatMap((id) => this.steps.get(id) ?? []),
      programs: makers.map((job) => ({ hash: job.program as Hash, program: this.programOf(job) })),
    };
  }
}
