import type { JobRecord } from "../../src/model/records/job.ts";
import type { StepRecord } from "../../src/model/records/workflow.ts";
import { latenessMs } from "../engine/plan.ts";
import type { Check, Decision } from "../world/check.ts";
import type { World } from "../world/world.ts";
import { Reading } from "./stored-workflow.ts";

/** Something that must have happened in the first commit from its instant on. */
interface Alarm {
  atMs: number;
  /** What is still undone, if anything is. */
  ring(): string | undefined;
}

/** Pauses, timeouts and deadlines take effect when they are due and no sooner, whichever server leads by then. */
export function stepTimers(world: World): Check {
  const { tables, database } = world;
  const alarms = new Map<string, Alarm>();

  function watch(reading: Reading, step: StepRecord, { nowMs, epoch }: Decision): void {
    const { job, number, name, run } = step;
    const { pause, timeout } = reading.templateOf(step);
    const duration = pause?.duration ?? timeout;
    if (!duration) return;
    const ring = (): string | undefined => {
      const { phase, startedAtMs, stop } = tables.steps.get(job)?.[number] ?? {};
      if (stop?.timedOut) world.count("a step runs out of time");
      if (pause && database.epoch > epoch) world.count("a pause ends under another leader");
      const goesOn = run
        ? tables.liveJobs.get(run.job)?.cancelled === false
        : phase === "running" && startedAtMs === nowMs;
      return goesOn ? `step ${name} of job ${job} goes on after its ${duration}` : undefined;
    };
    alarms.set(`${job} ${number}`, { atMs: nowMs + Number.parseInt(duration, 10), ring });
  }

  function watchDeadline({ program: { deadlineMs }, job: { id } }: Reading, nowMs: number): void {
    if (deadlineMs === undefined) return;
    const ring = (): string | undefined => {
      const { stop } = tables.liveJobs.get(id)?.workflow ?? {};
      if (stop?.outcome === "Failed") world.count("a workflow passes its deadline");
      return stop === null && !tables.steps.get(id)?.[0]?.outcome ? `job ${id} goes on after its deadline` : undefined;
    };
    alarms.set(`${id}`, { atMs: nowMs + deadlineMs, ring });
  }

  function checkEarlyEnd(reading: Reading, step: StepRecord, { commit, nowMs }: Decision): void {
    const { job, number, name } = step;
    const resumed = commit.events.some(
      (event) => event.type === "step.resumed" && event.job === job && event.step === number,
    );
    const { pause } = reading.templateOf(step);
    const dueMs = pause?.duration ? (alarms.get(`${job} ${number}`)?.atMs ?? 0) : Number.POSITIVE_INFINITY;
    if (!resumed && dueMs > nowMs) world.fail("workflows", `step ${name} of job ${job} ends its pause early`);
  }

  function noteChange(step: StepRecord, was: StepRecord | undefined, decision: Decision): void {
    const { job, kind, phase, outcome, parent, run, startedAtMs, task } = step;
    const retried =
      parent === null && decision.commit.events.some((event) => event.type === "job.retried" && event.job === job);
    const reading = (): Reading => new Reading(tables, tables.jobs.get(job) as JobRecord);
    if (retried) alarms.delete(`${job}`);
    if (parent === null && phase !== "waiting" && (!was || was.phase === "waiting" || retried))
      watchDeadline(reading(), decision.nowMs);
    const begins = run ? run.job !== was?.run?.job : startedAtMs !== was?.startedAtMs;
    if (task !== null && phase === "running" && begins) watch(reading(), step, decision);
    if (kind === "pause" && outcome === "Succeeded" && was?.phase === "running")
      checkEarlyEnd(reading(), step, decision);
  }

  return {
    committed(decision): void {
      const { commit, stepsBefore, nowMs } = decision;
      for (const [at, step] of commit.steps.entries()) noteChange(step, stepsBefore[at], decision);
      for (const [key, { atMs, ring }] of alarms) {
        if (atMs + latenessMs(world.plan) > nowMs) continue;
        alarms.delete(key);
        const undone = ring();
        if (undone) world.fail("workflows", undone);
      }
    },
  };
}
