import { type JobRecord, ofKind } from "../../src/model/records/job.ts";
import type { StepRecord } from "../../src/model/records/workflow.ts";
import { latenessMs } from "../engine/plan.ts";
import type { Decision } from "../store/decision.ts";
import type { Check, World } from "../world/world.ts";
import { StoredWorkflow } from "./stored-workflow.ts";

/** Something that must have happened in the first commit from its instant on. */
interface Deadline {
  atMs: number;
  /** What is still undone, if anything is. */
  overdue(): string | undefined;
}

/** Pauses, timeouts and deadlines take effect when they are due and no sooner, whichever server leads by then. */
export function stepTimers(world: World): Check {
  const { tables, database } = world;
  const deadlines = new Map<string, Deadline>();

  function watch(stored: StoredWorkflow, step: StepRecord, { nowMs, epoch }: Decision): void {
    const { job, number, name, run } = step;
    const { pause, timeout } = stored.templateOf(step);
    const duration = pause?.duration ?? timeout;
    if (!duration) return;
    const overdue = (): string | undefined => {
      const { phase, startedAtMs, stop } = tables.steps.get(job)?.[number] ?? {};
      if (stop?.timedOut) world.count("a step runs out of time");
      if (pause && database.epoch > epoch) world.count("a pause ends under another leader");
      const goesOn = run
        ? tables.liveJobs.get(run.job)?.cancelled === false
        : phase === "running" && startedAtMs === nowMs;
      return goesOn ? `step ${name} of job ${job} goes on after its ${duration}` : undefined;
    };
    deadlines.set(`${job} ${number}`, { atMs: nowMs + Number.parseInt(duration, 10), overdue });
  }

  function watchDeadline({ program: { deadlineMs }, job: { id } }: StoredWorkflow, nowMs: number): void {
    if (deadlineMs === undefined) return;
    const overdue = (): string | undefined => {
      const { stop } = ofKind(tables.liveJobs.get(id), "workflow")?.workflow ?? {};
      if (stop?.outcome === "Failed") world.count("a workflow passes its deadline");
      return stop === null && !tables.steps.get(id)?.[0]?.outcome ? `job ${id} goes on after its deadline` : undefined;
    };
    deadlines.set(`${id}`, { atMs: nowMs + deadlineMs, overdue });
  }

  function checkEarlyEnd(stored: StoredWorkflow, step: StepRecord, { commit, nowMs }: Decision): void {
    const { job, number, name } = step;
    const resumed = commit.events.some(
      (event) => event.type === "step.resumed" && event.job === job && event.step === number,
    );
    const { pause } = stored.templateOf(step);
    const dueMs = pause?.duration ? (deadlines.get(`${job} ${number}`)?.atMs ?? 0) : Number.POSITIVE_INFINITY;
    if (!resumed && dueMs > nowMs) world.fail("workflows", `step ${name} of job ${job} ends its pause early`);
  }

  function noteChange(step: StepRecord, was: StepRecord | undefined, decision: Decision): void {
    const { job, kind, phase, outcome, parent, run, startedAtMs, task } = step;
    const retried =
      parent === null && decision.commit.events.some((event) => event.type === "job.retried" && event.job === job);
    const stored = (): StoredWorkflow => new StoredWorkflow(tables, tables.jobs.get(job) as JobRecord);
    if (retried) deadlines.delete(`${job}`);
    if (parent === null && phase !== "waiting" && (!was || was.phase === "waiting" || retried))
      watchDeadline(stored(), decision.nowMs);
    const begins = run ? run.job !== was?.run?.job : startedAtMs !== was?.startedAtMs;
    if (task !== null && phase === "running" && begins) watch(stored(), step, decision);
    if (kind === "pause" && outcome === "Succeeded" && was?.phase === "running")
      checkEarlyEnd(stored(), step, decision);
  }

  return {
    committed(decision): void {
      const { commit, stepsBefore, nowMs } = decision;
      for (const [at, step] of commit.steps.entries()) noteChange(step, stepsBefore[at], decision);
      for (const [key, { atMs, overdue }] of deadlines) {
        if (atMs + latenessMs(world.plan) > nowMs) continue;
        deadlines.delete(key);
        const undone = overdue();
        if (undone) world.fail("workflows", undone);
      }
    },
  };
}
