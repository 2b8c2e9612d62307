import type { JobId } from "../../src/model/base/ids.ts";
import { type JobRecord, ofKind } from "../../src/model/records/job.ts";
import type { StepRecord } from "../../src/model/records/workflow.ts";
import { latenessMs } from "../engine/plan.ts";
import type { Decision } from "../store/decision.ts";
import type { Check, World } from "../world/world.ts";
import { StoredWorkflow } from "./stored-workflow.ts";

/** Steps run in their order and within their limits, a finished one never again, and a waiting one holds nothing. */
export function workflows(world: World): Check {
  const { tables } = world;
  /** By workflow and step: the latest try, and the tries since a user last retried the workflow. */
  const latest = new Map<string, JobId>();
  const counted = new Map<JobId, Map<number, number>>();
  const read = (id: JobId): StoredWorkflow => new StoredWorkflow(tables, tables.jobs.get(id) as JobRecord);
  const fail = ({ name, job }: StepRecord, what: string): void =>
    world.fail("workflows", `step ${name} of job ${job} ${what}`);

  function checkRepeat(stored: StoredWorkflow, step: StepRecord, { id, submittedAtMs }: JobRecord): void {
    const key = `${step.job} ${step.number}`;
    const last = tables.jobs.get(latest.get(key) as JobId);
    latest.set(key, id);
    if (last && (last.endedAtMs === null || last.state === "succeeded"))
      world.fail("P4", `job ${id} repeats step ${step.name} of job ${step.job}, whose job ${last.id} is ${last.state}`);
    const tries = counted.get(step.job) ?? new Map<number, number>();
    const earlier = tries.get(step.number) ?? 0;
    counted.set(step.job, tries.set(step.number, earlier + 1));
    const { limit = 0, backoff } = stored.templateOf(step).retry ?? {};
    if (earlier > Number(limit))
      world.fail("P4", `job ${id} is try ${earlier + 1} of step ${step.name} of job ${step.job}`);
    if (earlier === 0 || !backoff) return;
    world.count("a step is tried again after a backoff");
    if (submittedAtMs < (last?.endedAtMs ?? 0) + Number.parseInt(backoff.duration, 10))
      fail(step, "cuts its backoff short");
  }

  /** Whoever has a live try below it is under way, whatever the records say that it holds. */
  function checkSemaphores(user: string, fresh: StepRecord): void {
    const sharers = new Map<string, Set<StepRecord>>();
    for (const { step: link, user: owner } of tables.liveJobs.values()) {
      if (!link || owner !== user) continue;
      const stored = read(link.workflow);
      // Only the entry keeps what it has while its exit handler runs.
      const holding = stored
        .lineage(stored.steps[link.number] as StepRecord)
        .filter(({ phase, parent }) => phase !== "closing" || parent === null);
      for (const step of holding) {
        for (const [name, limit] of stored.semaphoresOf(step)) {
          const sharing = (sharers.get(name) ?? new Set()).add(step);
          sharers.set(name, sharing);
          if (sharing.size > limit) fail(fresh, `starts, and ${sharing.size} steps share ${name}`);
        }
      }
    }
    const isWanted = ({ phase, mutexes }: StepRecord): boolean =>
      phase === "queued" && mutexes?.[0] === fresh.mutexes?.[0];
    if (fresh.mutexes && tables.steps.get(fresh.job)?.some(isWanted))
      world.count("a step runs under a mutex that another waits for");
  }

  function checkStart(stored: StoredWorkflow, step: StepRecord): void {
    const { suspended, cancelled } = stored.job;
    const objection = stored
      .lineage(step)
      .map((above) => stored.objectionTo(above))
      .find(Boolean);
    if (objection) fail(step, `starts, although ${objection}`);
    if (suspended) fail(step, "starts in a suspended workflow");
    if (cancelled && !stored.isInHandler(step)) fail(step, "starts in a cancelled workflow");
    if (cancelled) world.count("a cancelled workflow runs an exit handler");
  }

  function checkTry(job: JobRecord, workflow: JobId, number: number): void {
    const stored = read(workflow);
    const step = stored.steps[number] as StepRecord;
    checkRepeat(stored, step, job);
    if (job.app?.id !== ofKind(stored.job, "workflow")?.workflow.app)
      fail(step, "runs outside its workflow's application");
    // It may have been stopped in the same commit, by a deadline, and then the records have moved on.
    if (job.endedAtMs !== null) return;
    checkStart(stored, step);
    checkSemaphores(job.user, step);
  }

  function checkOutcome(stored: StoredWorkflow, step: StepRecord): void {
    const { kind, outcome, job, number } = step;
    const children = stored.childrenOf(step);
    const last = tables.jobs.get(latest.get(`${job} ${number}`) as JobId);
    if (last?.endedAtMs === null || children.some(({ phase }) => phase !== "ended"))
      fail(step, "ends before its work has");
    if (kind === "run" && (outcome === "Succeeded") !== (last?.state === "succeeded"))
      fail(step, `ends as ${outcome}, and its last try as ${last?.state}`);
    if (outcome === "Omitted") world.count("a step is omitted");
    if (outcome !== "Succeeded") return;
    const { loop } = stored.callOf(step);
    if (kind === "loop" && loop && "items" in loop && loop.items.length !== children.length)
      fail(step, "misses a turn");
    const flawed = kind === "graph" ? undefined : children.find((child) => !stored.hasPassed(child));
    if (flawed) fail(step, `succeeds, although ${flawed.name} is ${flawed.outcome}`);
  }

  function checkChange(step: StepRecord, was: StepRecord | undefined, retried: boolean): void {
    const { phase, outcome, superseded, holdsLocks, kind, parent, slot } = step;
    if (was?.outcome === "Succeeded" && was.phase === "ended" && outcome !== "Succeeded")
      fail(step, "had succeeded, and is reopened");
    if (was?.phase === "ended" && phase !== "ended" && !retried) fail(step, "had ended, and goes on unasked");
    const backsOff = phase === "queued" && parent !== null && (step.dueAtMs ?? 0) > (tables.counters?.nowMs ?? 0);
    if (holdsLocks && (phase === "waiting" || phase === "ended" || backsOff))
      fail(step, `holds its semaphores while it is ${phase}`);
    if (superseded) return;
    const stored = read(step.job);
    const isTwin = (other: StepRecord): boolean => !other.superseded && other.parent === parent && other.slot === slot;
    if (!was && stored.steps.some((other) => other !== step && isTwin(other)))
      world.fail("P4", `step ${step.name} of job ${step.job} is made twice`);
    if (step.retries > (was?.retries ?? 0) && kind !== "run") world.count("a group of steps is tried again");
    if (phase === was?.phase) return;
    if (phase === "running" && kind === "pause") checkStart(stored, step);
    if (phase === "ended") checkOutcome(stored, step);
  }

  function checkWorkflow({ id, state, endedAtMs, cancelled, countsAsRunning }: JobRecord): void {
    const stored = read(id);
    const [entry] = stored.steps as [StepRecord];
    if (countsAsRunning) fail(entry, "has its workflow counted as a running application");
    if (state === "succeeded" && entry.outcome !== "Succeeded")
      fail(entry, `is ${entry.outcome}, and the job succeeds`);
    if (endedAtMs === null && !cancelled) return;
    for (const step of stored.steps) {
      if (step.phase === "ended") continue;
      const run = step.run && tables.liveJobs.get(step.run.job);
      // A throttled user's run that only waits is cancelled when its step has a turn.
      const mayWait = latenessMs(world.plan) > 0 && run?.counts.running === 0;
      const spared = run?.cancelled === false && !mayWait && !stored.isInHandler(step);
      if (endedAtMs !== null || spared) fail(step, `goes on in a workflow that is ${state}`);
    }
  }

  function noteRetries({ commit }: Decision): JobId[] {
    const ids = commit.events.flatMap((event) => (event.type === "job.retried" ? event.job : []));
    for (const id of ids) {
      counted.delete(id);
      if (tables.steps.get(id)?.some(({ run, outcome }) => run && outcome === "Succeeded"))
        world.count("a retried workflow keeps a finished step");
    }
    return ids;
  }

  return {
    committed(decision): void {
      if (tables.steps.size === 0) return;
      const { commit, before, stepsBefore, placed } = decision;
      const retried = commit.steps.length > 0 ? noteRetries(decision) : [];
      for (const job of commit.jobs) {
        if (job.step && !before.get(job.id)) checkTry(job, job.step.workflow, job.step.number);
        if (job.kind === "workflow") checkWorkflow(job);
      }
      for (const [at, step] of commit.steps.entries()) checkChange(step, stepsBefore[at], retried.includes(step.job));
      for (const { id, job, step: link } of placed) {
        const step = link && tables.steps.get(link.workflow)?.[link.number];
        if (step && (step.phase !== "running" || step.run?.job !== job))
          fail(step, `is ${step.phase}, and gets attempt ${id}`);
      }
    },
  };
}
