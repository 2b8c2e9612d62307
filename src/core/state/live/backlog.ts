import type { AttemptId } from "../../../model/base/ids.ts";
import { accumulate, dominantShare, type Resources, sum } from "../../../model/base/resources.ts";
import type { SubmitterRecord } from "../../../model/queue/records.ts";
import { firstPlace } from "../../collections/heap.ts";
import { Ranked } from "../../collections/ranked.ts";
import type { Sign } from "./allocation.ts";
import type { Demand } from "./demand.ts";
import type { Job } from "./job.ts";
import type { Quota } from "./quota.ts";

/** What to expect of work that has no limit, from someone who has run nothing yet. */
const UNKNOWN_RUN_MS = 3_600_000;

export function byAge(a: Job, b: Job): number {
  return a.seniority - b.seniority || a.record.id - b.record.id;
}

/** Highest priority first, then oldest. */
export function byPriority(a: Job, b: Job): number {
  return b.record.priority - a.record.priority || byAge(a, b);
}

/** One submitter's waiting jobs that are alike: if the first cannot start now, none can. In order of priority. */
export interface EquivalenceClass {
  readonly key: string;
  readonly demand: Demand;
  readonly jobs: Job[];
  readonly submitter: Submitter;
}

/** Of each resource, the least that any of these has. */
function floorOf([first = {}, ...rest]: Resources[]): Resources {
  const floor = { ...first };
  for (const amounts of rest)
    for (const name in floor) floor[name] = Math.min(floor[name] as number, amounts[name] ?? 0);
  return floor;
}

/** One person, as one backlog sees them. */
export class Submitter {
  readonly classes = new Map<string, EquivalenceClass>();
  readonly held: Record<string, number> = {};
  /** The id of their latest attempt: it orders submitters by when they were last served. */
  lastServed = 0;
  private readonly ranked = { firm: new Ranked<EquivalenceClass>(), preemptible: new Ranked<EquivalenceClass>() };
  private preemptibleClasses = 0;
  private knownShare: { capacity: Resources; halfLifeMs?: number; nowMs: number; share: number } | null = null;
  private knownLeast: Resources | null = null;

  constructor(
    readonly backlog: Backlog,
    readonly record: SubmitterRecord,
  ) {}

  /** A quota that lacks this much lacks enough for any of their waiting work. */
  get least(): Resources {
    if (this.knownLeast) return this.knownLeast;
    const classes = [...this.classes.values()];
    const haveSameLimits = new Set(classes.map(({ jobs }) => `${jobs[0]?.record.groups}`)).size === 1;
    this.knownLeast = haveSameLimits ? floorOf(classes.map(({ demand }) => demand.total)) : {};
    return this.knownLeast;
  }

  classesIn(preemptible: boolean): Ranked<EquivalenceClass> {
    return preemptible ? this.ranked.preemptible : this.ranked.firm;
  }

  share(capacity: Resources, halfLifeMs: number | undefined, nowMs: number): number {
    const known = this.knownShare;
    if (known?.capacity === capacity && known.halfLifeMs === halfLifeMs && (!halfLifeMs || known.nowMs === nowMs))
      return known.share;
    const share = dominantShare(halfLifeMs ? sum(this.held, this.pastUse(halfLifeMs, nowMs)) : this.held, capacity);
    this.knownShare = { capacity, halfLifeMs, nowMs, share };
    return share;
  }

  charge(resources: Resources, sign: Sign): void {
    accumulate(this.held, resources, sign);
    this.knownShare = null;
    this.moved();
  }

  served(attempt: AttemptId): void {
    this.lastServed = Math.max(this.lastServed, attempt);
    this.moved();
  }

  /** After a class has come, gone, or got another first job. */
  classChanged(jobClass: EquivalenceClass): void {
    const { key, jobs, demand } = jobClass;
    const change = Number(jobs.length > 0) - Number(this.classes.has(key));
    if (change > 0) this.classes.set(key, jobClass);
    if (change < 0) this.classes.delete(key);
    if (change !== 0) this.knownLeast = null;
    if (demand.preemptible) this.preemptibleClasses += change;
    this.classesIn(demand.preemptible).move(jobClass, jobs.length > 0);
    this.moved();
  }

  /** Brings the moving average up to date. Call it before what is held changes. */
  age(halfLifeMs: number, nowMs: number): void {
    this.record.pastUse = this.pastUse(halfLifeMs, nowMs);
    this.record.atMs = nowMs;
  }

  forget(nowMs: number): void {
    Object.assign(this.record, { pastUse: {}, atMs: nowMs, lastRunsMs: [] });
    this.knownShare = null;
  }

  learn(runMs: number): void {
    this.record.lastRunsMs = [...this.record.lastRunsMs.slice(-1), runMs];
    this.moved();
  }

  /** The mean of their last two runs, which predicts better than the limits that people give. */
  expectedRunMs({ limitMs }: Demand): number {
    const runs = this.record.lastRunsMs;
    if (runs.length === 0) return Number.isFinite(limitMs) ? limitMs : UNKNOWN_RUN_MS;
    return Math.min(limitMs, runs.reduce((total, runMs) => total + runMs) / runs.length);
  }

  /** Leaves them out of the order until something is freed under the limit that they are at, or their own work changes. */
  parkAt(limit: Quota): void {
    limit.parked.add(this);
    this.backlog.submittersIn(false).move(this, false);
  }

  moved(): void {
    this.backlog.submittersIn(false).move(this, this.classes.size > this.preemptibleClasses);
    this.backlog.submittersIn(true).move(this, this.preemptibleClasses > 0);
  }

  private pastUse(halfLifeMs: number, nowMs: number): Resources {
    const kept = 2 ** (-(nowMs - this.record.atMs) / halfLifeMs);
    const use = sum({}, this.record.pastUse, kept);
    accumulate(use, this.held, 1 - kept);
    return use;
  }
}

/** The jobs that want a start in one leaf queue, or in one reservation. */
export class Backlog {
  readonly submitters = new Map<string, Submitter>();
  /** Every job, in the order in which each last arrived or had a start. */
  readonly byWait = new Set<Job>();

  private readonly ranked = { firm: new Ranked<Submitter>(), preemptible: new Ranked<Submitter>() };
  private knownLeast: Resources | null = null;

  constructor(private readonly name: string) {}

  /** At most what a submitter's `least` is. It may be less, as it is not raised when work leaves. */
  get least(): Resources {
    return this.knownLeast ?? {};
  }

  submittersIn(preemptible: boolean): Ranked<Submitter> {
    return preemptible ? this.ranked.preemptible : this.ranked.firm;
  }

  submitter(user: string, nowMs: number): Submitter {
    return (
      this.submitters.get(user) ?? this.adopt({ queue: this.name, user, pastUse: {}, atMs: nowMs, lastRunsMs: [] })
    );
  }

  adopt(record: SubmitterRecord): Submitter {
    const submitter = new Submitter(this, record);
    this.submitters.set(record.user, submitter);
    return submitter;
  }

  add(job: Job, key: string, nowMs: number): EquivalenceClass {
    const submitter = this.submitter(job.record.user, nowMs);
    const jobClass = submitter.classes.get(key) ?? { key, demand: job.demand, jobs: [], submitter };
    const place = placeIn(jobClass, job);
    jobClass.jobs.splice(place, 0, job);
    if (place === 0) submitter.classChanged(jobClass);
    if (jobClass.jobs.length === 1) this.knownLeast = floorOf([job.demand.total, this.knownLeast ?? job.demand.total]);
    this.byWait.add(job);
    return jobClass;
  }

  remove(job: Job, jobClass: EquivalenceClass): void {
    const place = placeIn(jobClass, job);
    jobClass.jobs.splice(place, 1);
    if (place === 0) jobClass.submitter.classChanged(jobClass);
    this.byWait.delete(job);
    if (this.byWait.size === 0) this.knownLeast = null;
  }
}

function placeIn({ jobs }: EquivalenceClass, job: Job): number {
  return firstPlace(jobs.length, (place) => byPriority(jobs[place] as Job, job) >= 0);
}
