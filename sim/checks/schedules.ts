import type { JobId } from "../../src/model/base/ids.ts";
import type { ClusterEvent } from "../../src/model/records/events.ts";
import type { JobRecord, ScheduleRecord } from "../../src/model/records/job.ts";
import type { ScheduleSpec } from "../../src/model/schedule/spec.ts";
import { CLOCK_CHANGES, isRepeated, occurrenceAfter, ZONE } from "../engine/calendar.ts";
import { latenessMs } from "../engine/plan.ts";
import type { Check, Decision } from "../world/check.ts";
import type { World } from "../world/world.ts";

const PUNCTUAL_MS = 10_000;

/** A leader may need a batch to load a schedule, and another to ask the store about its application. */
const MOST_COMMITS_LATE = 2;

type Firing = Extract<ClusterEvent, { dueAtMs: number }>;

interface Book {
  /** The first occurrence that has not been dealt with, and how many commits of this epoch have passed it by. */
  nextMs: number;
  commitsLate: number;
  runs: Set<JobId>;
}

/** Each occurrence is dealt with once and on time, an outage leads to one run, and overlaps follow the policy. */
export function schedules(world: World): Check {
  const { tables } = world;
  const books = new Map<JobId, Book>();
  const specOf = (id: JobId): ScheduleSpec => tables.jobs.get(id)?.schedule?.spec as ScheduleSpec;
  const fail = (id: JobId, what: string, atMs: number): void =>
    world.fail("schedules", `job ${id} ${what} ${new Date(atMs).toISOString()}`);

  function checkPolicy(event: Firing, { runs }: Book): void {
    const { job: id, dueAtMs, atMs } = event;
    const { overlap = "skip", catchUpMs = Number.POSITIVE_INFINITY } = specOf(id);
    const missed = atMs - dueAtMs > Math.max(catchUpMs, PUNCTUAL_MS);
    const others = [...runs].filter((run) => event.type === "schedule.skipped" || run !== event.run);
    const barred = overlap === "skip" && others.length > 0;
    if (event.type === "schedule.skipped") {
      if (missed || barred)
        world.count(missed ? "an occurrence is missed by too much" : "an occurrence is skipped for an overlap");
      // Any other reason is a refusal that a person's submission would have met too.
      else if (/missed|has not ended/.test(event.reason)) fail(id, `says "${event.reason}" of`, dueAtMs);
      return;
    }
    if (missed || barred || tables.jobs.get(id)?.suspended) fail(id, "makes a run that it should not for", dueAtMs);
    if (overlap !== "replace" || others.length === 0) return;
    world.count("a run replaces the last one");
    if (others.some((run) => !tables.jobs.get(run)?.cancelled)) fail(id, "leaves its last run going at", dueAtMs);
  }

  /** Deals with all that is due, and gives the last of it. */
  function catchUp(book: Book, spec: ScheduleSpec, nowMs: number): number | undefined {
    let dueMs: number | undefined;
    for (; book.nextMs <= nowMs; book.nextMs = occurrenceAfter(spec, book.nextMs)) dueMs = book.nextMs;
    book.commitsLate = 0;
    return dueMs;
  }

  function checkFiring(event: Firing, book: Book): void {
    const { job: id, dueAtMs, atMs } = event;
    const spec = specOf(id);
    if (dueAtMs > book.nextMs) world.count("a schedule catches up once for several occurrences");
    if (dueAtMs !== catchUp(book, spec, atMs)) fail(id, "fires out of turn for", dueAtMs);
    if (dueAtMs === CLOCK_CHANGES.forwardMs && spec.timeZone === ZONE && `${spec.cron}`.includes(" 2 * *"))
      world.count("a schedule fires as the clocks go forward");
    checkPolicy(event, book);
  }

  /** An occurrence that is due outlasts a change that leaves the times alone. Several changes at once may not have. */
  function noteUpdate(id: JobId, book: Book, { before, commit, nowMs }: Decision): void {
    const timesOf = (job: JobRecord | undefined): string =>
      `${job?.schedule?.spec.cron} ${job?.schedule?.spec.timeZone}`;
    const job = tables.jobs.get(id);
    const afresh = occurrenceAfter(specOf(id), nowMs);
    const about = commit.events.filter((event) => "job" in event && event.job === id);
    const several =
      about.filter(({ type }) => type === "schedule.updated").length > 1 && !about.some((event) => "dueAtMs" in event);
    if (timesOf(before.get(id)) !== timesOf(job) || (several && job?.schedule?.nextAtMs === afresh))
      book.nextMs = afresh;
  }

  function see(event: Extract<ClusterEvent, { job: JobId }>, decision: Decision): void {
    const { schedule, firedBy } = tables.jobs.get(event.job) ?? {};
    const book = books.get(firedBy ?? event.job);
    if (schedule && event.type === "job.submitted")
      books.set(event.job, { nextMs: occurrenceAfter(schedule.spec, event.atMs), commitsLate: 0, runs: new Set() });
    if (!book) return;
    if (event.type === "job.submitted" || event.type === "job.retried") book.runs.add(event.job);
    else if (event.type === "job.ended") (schedule ? books : book.runs).delete(event.job);
    else if (event.type === "schedule.updated") noteUpdate(event.job, book, decision);
    else if ("dueAtMs" in event) checkFiring(event, book);
  }

  function checkDue(id: JobId, book: Book, nowMs: number): void {
    const { suspended, schedule } = tables.jobs.get(id) as JobRecord;
    const { spec, nextAtMs } = schedule as ScheduleRecord;
    if (spec.timeZone === ZONE && isRepeated(nowMs) && `${spec.cron}`[0] !== "@")
      world.count("a schedule lives through a repeated hour");
    if (book.nextMs > nowMs) return;
    // A suspended schedule lets an occurrence pass without a word.
    if (suspended && (nextAtMs ?? 0) > nowMs) catchUp(book, spec, nowMs);
    else if (book.nextMs + latenessMs(world.plan) <= nowMs && ++book.commitsLate > MOST_COMMITS_LATE)
      fail(id, "does nothing about", book.nextMs);
  }

  return {
    committed(decision): void {
      const { commit, nowMs } = decision;
      if (books.size === 0 && !commit.jobs.some(({ schedule }) => schedule)) return;
      for (const event of commit.events) if ("job" in event) see(event, decision);
      for (const [id, book] of books) checkDue(id, book, nowMs);
    },
    leased(): void {
      for (const book of books.values()) book.commitsLate = 0;
    },
  };
}
