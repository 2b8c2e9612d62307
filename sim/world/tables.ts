import type { ClusterEvent } from "../../src/model/events.ts";
import type { FleetRecord } from "../../src/model/fleet-records.ts";
import type { AttemptId, Hash, JobId, ReservationId } from "../../src/model/ids.ts";
import type * as Stored from "../../src/model/records.ts";
import type { Past, PastQuery } from "../../src/model/requests.ts";
import type { Commit, RequestRecord } from "../../src/store/store.ts";

/** What has been through a real store has been through JSON. */
export function copy<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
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

const NO_WORKFLOWS = { ballots: [], steps: [], programs: [] };

export function appName(user: string, id: string): string {
  return `${user}/${id}`;
}

/** The virtual store's contents: all that has been committed, as records that nobody changes afterwards. */
export class Tables {
  incarnation = "first";
  counters: Stored.Counters | null = null;
  queues: Stored.QueuesRecord | null = null;
  prunedTo: { seq: number; atMs: number } | null = null;
  events: ClusterEvent[] = [];
  readonly users = new Map<string, Stored.UserRecord>();
  readonly secrets = new Map<string, Stored.SecretRecord>();
  readonly fleets = new Map<string, FleetRecord>();
  readonly nodes = new Map<string, Stored.NodeRecord>();
  readonly standings = new Map<string, Stored.StandingRecord>();
  /** The latest generation of each. */
  readonly apps = new Map<string, Stored.AppRecord>();
  readonly reservations = new Map<ReservationId, Stored.ReservationRecord>();
  readonly liveReservations = new Map<ReservationId, Stored.ReservationRecord>();
  readonly jobs = new Map<JobId, Stored.JobRecord>();
  readonly liveJobs = new Map<JobId, Stored.JobRecord>();
  readonly pages = new Map<JobId, Stored.TaskPageRecord[]>();
  readonly attempts = new Map<AttemptId, Stored.AttemptRecord>();
  readonly liveAttempts = new Map<AttemptId, Stored.AttemptRecord>();
  readonly requests = new Map<string, RequestRecord>();
  readonly contents = new Map<Hash, string>();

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
      jobs: commit.jobs.map((job) => (job.service ? copy(job) : { ...job })),
      taskPages: commit.taskPages.map((page) => ({ ...page, tries: { ...page.tries } })),
      attempts: commit.attempts.map((attempt) =>
        attempt.replica ? { ...attempt, replica: { ...attempt.replica } } : { ...attempt },
      ),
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
    for (const node of commit.nodes) this.nodes.set(node.name, node);
    for (const standing of commit.standings) this.standings.set(`${standing.queue} ${standing.user}`, standing);
    for (const app of commit.apps) {
      const name = appName(app.user, app.id);
      if (app.generation >= (this.apps.get(name)?.generation ?? 0)) this.apps.set(name, app);
    }
    for (const reservation of commit.reservations) file(reservation, this.reservations, this.liveReservations);
    for (const job of commit.jobs) file(job, this.jobs, this.liveJobs);
    for (const attempt of commit.attempts) file(attempt, this.attempts, this.liveAttempts);
    for (const page of commit.taskPages) {
      this.pages.set(page.job, [...this.pagesOf(page.job).filter((other) => other.page !== page.page), page]);
    }
    for (const request of commit.requests) this.requests.set(request.key, request);
    for (const { contents } of commit.belongings) for (const { hash, text } of contents) this.contents.set(hash, text);
    this.events.push(...commit.events);
  }

  snapshot(): Stored.Snapshot {
    return copy({
      incarnation: this.incarnation,
      counters: this.counters,
      queues: this.queues,
      users: [...this.users.values()],
      secrets: [...this.secrets.values()],
      fleets: [...this.fleets.values()],
      nodes: [...this.nodes.values()],
      standings: [...this.standings.values()],
      apps: [...this.apps.values()].filter((app) => app.state !== "completed"),
      reservations: byId(this.liveReservations),
      jobs: byId(this.liveJobs),
      ...NO_WORKFLOWS,
      templates: [],
      taskPages: [...this.liveJobs.keys()].flatMap((id) => this.pagesOf(id)),
      attempts: byId(this.liveAttempts),
    });
  }

  recall(query: PastQuery & { requests: string[] }): Past & { requests: RequestRecord[] } {
    return {
      jobs: copyAll(query.jobs.flatMap((id) => this.jobs.get(id) ?? [])),
      ...NO_WORKFLOWS,
      taskPages: copyAll(query.pagesOf.flatMap((id) => this.pagesOf(id))),
      apps: query.apps.flatMap(({ user, id }) => this.apps.get(appName(user, id)) ?? []),
      requests: copyAll(query.requests.flatMap((key) => this.requests.get(key) ?? [])),
    };
  }

  private pagesOf(job: JobId): Stored.TaskPageRecord[] {
    return this.pages.get(job) ?? [];
  }
}
