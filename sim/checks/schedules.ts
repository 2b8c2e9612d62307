import type { JobId } from "../../src/model/base/ids.ts";
import type { ClusterEvent } from "../../src/model/records/events.ts";
import { type JobRecord, ofKind, type ScheduleRecord } from "../../src/model/records/job.ts";
import type { ScheduleSpec } from "../../src/model/schedule/spec.ts";
import { CLOCK_CHANGES, isRepeated, occurrenceAfter, ZONE } from "../engine/calendar.ts";
import { latenessMs } from "../engine/plan.ts";
import type { Decision } from "../store/decision.ts";
import type { Check, World } from "../world/world.ts";

const PUNCTUAL_MS = 10_000;

/** A leader may need a batch to load a schedule, and another to ask the store about its application. */
const MOST_COMMITS_LATE = 2;

type Firing = Extract<ClusterEvent, { dueAtMs: number }>;

interface ScheduleState {
  /** The first occurrence that has not been dealt with, and how many commits of this epoch have passed it by. */
  nextMs: number;
  commitsLate: number;
  runs: Set<JobId>;
}

/** Each occurrence is dealt with once and on time, an outage leads to one run, and overlaps follow the policy. */
export function schedules(world: World): Check {
  const { tables } = world;
  const states = new Map<JobId, ScheduleState>();
  const specOf = (id: JobId): ScheduleSpec => scheduleOf(tables.jobs.get(id))?.spec as ScheduleSpec;
  const fail = (id: JobId, what: string, atMs: number): void =>
    world.fail("schedules", `job ${id} ${what} ${new Date(atMs).toISOString()}`);

  function checkPolicy(event: Firing, { runs }: ScheduleState): void {
    const { job: id, dueAtMs, atMs } = event;
    const { overlap = "skip", catchUpMs = Number.POSITIVE_INFINITY } = specOf(id);
    const missed = atMs - dueAtMs > Math.max(catchUpMs, PUNCTUAL_MS);
    const others = [...runs].filter((run) => event.type === "schedule.skipped" || run !== event.run);
    const barred = overlap === "skip" && others.length > 0;
    if (event.type === "schedule.skipped") {
      if (missed || barred)
        world.count(missed ? "an occurrence is missed by too much" : "an occurrence is skipped for an overlap");
      // Any other reason is a refusal that a user's submission would have met too.
      else if (/missed|has not ended/.test(event.reason)) fail(id, `says "${event.reason}" of`, dueAtMs);
      return;
    }
    if (missed || barred || tables.jobs.get(id)?.suspended) fail(id, "makes a run that it should not for", dueAtMs);
    if (overlap !== "replace" || others.length === 0) return;
    world.count("a run replaces the last one");
    if (others.some((run) => !tables.jobs.get(run)?.cancelled)) fail(id, "leaves its last run going at", dueAtMs);
  }

  /** Deals with all that is due, and gives the last of it. */
  function catchUp(state: ScheduleState, spec: ScheduleSpec, nowMs: number): number | undefined {
    let dueMs: number | undefined;
    for (; state.nextMs <= nowMs; state.nextMs = occurrenceAfter(spec, state.nextMs)) dueMs = state.nextMs;
    state.commitsLate = 0;
    return dueMs;
  }

  function checkFiring(event: Firing, state: ScheduleState): void {
    const { job: id, dueAtMs, atMs } = event;
    const spec = specOf(id);
    if (dueAtMs > state.nextMs) world.count("a schedule catches up once for several occurrences");
    if (dueAtMs !== catchUp(state, spec, atMs)) fail(id, "fires out of turn for", dueAtMs);
    if (dueAtMs === CLOCK_CHANGES.forwardMs && spec.timeZone === ZONE && `${spec.cron}`.includes(" 2 * *"))
      world.count("a schedule fires as the clocks go forward");
    checkPolicy(event, state);
  }

  /** An occurrence that is due outlasts a change that leaves the times alone. Several changes at once may not have. */
  function noteUpdate(id: JobId, state: ScheduleState, { before, commit, nowMs }: Decision): void {
    const timesOf = (job: JobRecord | undefined): string =>
      `${scheduleOf(job)?.spec.cron} ${scheduleOf(job)?.spec.timeZone}`;
    const job = tables.jobs.get(id);
    const afresh = occurrenceAfter(specOf(id), nowMs);
    const about = commit.events.filter((event) => "job" in event && event.job === id);
    const several =
      about.filter(({ type }) => type === "schedule.updated").length > 1 && !about.some((event) => "dueAtMs" in event);
    if (timesOf(before.get(id)) !== timesOf(job) || (several && scheduleOf(job)?.nextAtMs === afresh))
      state.nextMs = afresh;
  }

  function see(event: Extract<ClusterEvent, { job: JobId }>, decision: Decision): void {
    const job = tables.jobs.get(event.job);
    const schedule = scheduleOf(job);
    const state = states.get(job?.parent ?? event.job);
    if (schedule && event.type === "job.submitted")
      states.set(event.job, { nextMs: occurrenceAfter(schedule.spec, event.atMs), commitsLate: 0, runs: new Set() });
    if (!state) return;
    if (event.type === "job.submitted" || event.type === "job.retried") state.runs.add(event.job);
    else if (event.type === "job.ended") (schedule ? states : state.runs).delete(event.job);
    else if (event.type === "schedule.updated") noteUpdate(event.job, state, decision);
    else if ("dueAtMs" in event) checkFiring(event, state);
  }

  function checkDue(id: JobId, state: ScheduleState, nowMs: number): void {
    const { suspended, schedule } = tables.jobs.get(id) as JobRecord<"schedule">;
    const { spec, nextAtMs } = schedule;
    if (spec.timeZone === ZONE && isRepeated(nowMs) && `${spec.cron}`[0] !== "@")
      world.count("a schedule lives through a repeated hour");
    if (state.nextMs > nowMs) return;
    // A suspended schedule lets an occurrence pass without a word.
    if (suspended && (nextAtMs ?? 0) > nowMs) catchUp(state, spec, nowMs);
    else if (state.nextMs + latenessMs(world.plan) <= nowMs && ++state.commitsLate > MOST_COMMITS_LATE)
      fail(id, "does nothing about", state.nextMs);
  }

  return {
    committed(decision): void {
      const { commit, nowMs } = decision;
      if (states.size === 0 && !commit.jobs.some(scheduleOf)) return;
      for (const event of commit.events) if ("job" in event) see(event, decision);
      for (const [id, state] of states) checkDue(id, state, nowMs);
    },
    leased(): void {
      for (const state of states.values()) state.commitsLate = 0;
    },
  };
}

function scheduleOf(job: JobRecord | undefined): ScheduleRecord | undefined {
  return ofKind(job, "schedule")?.schedule;
}
