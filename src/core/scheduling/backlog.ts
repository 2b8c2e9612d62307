import type { StandingRecord } from "../../model/records.ts";
import { accumulate, dominantShare, type Resources, sum } from "../../model/resources.ts";
import { firstPlace } from "../heap.ts";
import type { Job } from "../jobs/job.ts";
import type { Demand } from "./demand.ts";

/** What to expect of work that has no limit, from someone who has run nothing yet. */
const UNKNOWN_RUN_MS = 3_600_000;

/** Highest priority first, then oldest. */
export function byPriority(a: Job, b: Job): number {
  return b.record.priority - a.record.priority || a.seniority - b.seniority || a.record.id - b.record.id;
}

/** One submitter's waiting jobs that are alike: if the first cannot start now, none can. In order of priority. */
export interface Lane {
  readonly key: string;
  readonly demand: Demand;
  readonly jobs: Job[];
  readonly submitter: Submitter;
}

/** One person, as one backlog sees them. */
export class Submitter {
  readonly lanes = new Map<string, Lane>();
  readonly held: Record<string, number> = {};
  /** The id of their latest attempt: it orders submitters by when they were last served. */
  lastServed = 0;

  constructor(
    readonly backlog: Backlog,
    readonly standing: StandingRecord,
  ) {}

  share(capacity: Resources, halfLifeMs: number | undefined, nowMs: number): number {
    return dominantShare(halfLifeMs ? sum(this.held, this.pastUse(halfLifeMs, nowMs)) : this.held, capacity);
  }

  /** Brings the moving average up to date. Call it before what is held changes. */
  age(halfLifeMs: number, nowMs: number): void {
    this.standing.pastUse = this.pastUse(halfLifeMs, nowMs);
    this.standing.atMs = nowMs;
  }

  learn(runMs: number): void {
    this.standing.lastRunsMs = [...this.standing.lastRunsMs.slice(-1), runMs];
  }

  /** The mean of their last two runs, which predicts better than the limits that people give. */
  expectedRunMs({ limitMs }: Demand): number {
    const runs = this.standing.lastRunsMs;
    if (runs.length === 0) return Number.isFinite(limitMs) ? limitMs : UNKNOWN_RUN_MS;
    return Math.min(limitMs, runs.reduce((total, runMs) => total + runMs) / runs.length);
  }

  private pastUse(halfLifeMs: number, nowMs: number): Resources {
    const kept = 2 ** (-(nowMs - this.standing.atMs) / halfLifeMs);
    const use = sum({}, this.standing.pastUse, kept);
    accumulate(use, this.held, 1 - kept);
    return use;
  }
}

/** The jobs that want a start in one leaf queue, or in one reservation. */
export class Backlog {
  readonly submitters = new Map<string, Submitter>();
  /** The submitters who have a lane. */
  readonly waiting = new Set<Submitter>();
  /** Every job, in the order in which each last arrived or had a start. */
  readonly byWait = new Set<Job>();

  constructor(private readonly name: string) {}

  submitter(user: string, nowMs: number): Submitter {
    return (
      this.submitters.get(user) ?? this.adopt({ queue: this.name, user, pastUse: {}, atMs: nowMs, lastRunsMs: [] })
    );
  }

  adopt(standing: StandingRecord): Submitter {
    const submitter = new Submitter(this, standing);
    this.submitters.set(standing.user, submitter);
    return submitter;
  }

  add(job: Job, key: string, nowMs: number): Lane {
    const submitter = this.submitter(job.record.user, nowMs);
    const lane = submitter.lanes.get(key) ?? { key, demand: job.demand, jobs: [], submitter };
    submitter.lanes.set(key, lane);
    lane.jobs.splice(placeIn(lane, job), 0, job);
    this.waiting.add(submitter);
    this.byWait.add(job);
    return lane;
  }

  remove(job: Job, lane: Lane): void {
    lane.jobs.splice(placeIn(lane, job), 1);
    if (lane.jobs.length === 0) lane.submitter.lanes.delete(lane.key);
    if (lane.submitter.lanes.size === 0) this.waiting.delete(lane.submitter);
    this.byWait.delete(job);
  }
}

function placeIn({ jobs }: Lane, job: Job): number {
  return firstPlace(jobs.length, (place) => byPriority(jobs[place] as Job, job) >= 0);
}
