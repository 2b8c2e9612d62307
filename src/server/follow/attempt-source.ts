import type { JobId } from "../../model/base/ids.ts";
import type { AttemptRecord } from "../../model/records/attempt.ts";
import type { JobRecord } from "../../model/records/job.ts";
import type { StoreQueries } from "../../store/store.ts";
import { resultStatuses } from "../views/results.ts";

/** In a workflow, `index` is that of its step among the workflow's tasks, and `name` is the step's. */
export type FollowedAttempt = AttemptRecord & {
  name?: string;
  /** A copy whose result is not its task's. Its output and files are not to be shown. */
  unaccepted?: boolean;
};

/** The attempts that one follower is after. */
export interface AttemptSource {
  /** Those that ended after `afterSeq`, in the order that they did. */
  ended(afterSeq: number, limit: number): Promise<FollowedAttempt[]>;
  /** Oldest first. */
  live(limit: number): Promise<FollowedAttempt[]>;
}

/** Those of a job, or of its task at one position. */
export function attemptsOf(store: StoreQueries, { id, kind }: JobRecord, position: number | undefined): AttemptSource {
  const query = { from: position ?? 0, limit: 1 };
  const ofTask = async (): Promise<AttemptRecord[]> =>
    (await (kind === "workflow" ? store.stepTasks(id, query) : store.tasks(id, query)))?.tasks[0]?.attempts ?? [];
  const source = onceAgreed(store, position === undefined ? attemptsOfJob(store, id) : attemptsOfTask(ofTask));
  return kind === "workflow" ? underStepNames(store, id, source) : source;
}

/** No copy is followed while it runs. The list of those that have ended waits at the first provisional result. */
function onceAgreed(store: StoreQueries, source: AttemptSource): AttemptSource {
  return {
    live: async (limit) => (await source.live(limit)).filter(({ copy }) => !copy),
    async ended(afterSeq, limit): Promise<FollowedAttempt[]> {
      const attempts = await source.ended(afterSeq, limit);
      const statuses = await resultStatuses(store, attempts);
      const settled = statuses.includes("provisional") ? attempts.slice(0, statuses.indexOf("provisional")) : attempts;
      return settled.map((attempt, at) => (statuses[at] === "void" ? { ...attempt, unaccepted: true } : attempt));
    },
  };
}

function underStepNames(store: StoreQueries, workflow: JobId, source: AttemptSource): AttemptSource {
  const named = async (attempts: AttemptRecord[]): Promise<FollowedAttempt[]> => {
    if (attempts.length === 0) return [];
    const among = [...new Set(attempts.map(({ step }) => step?.task as number))];
    const steps = await store.steps(workflow, { by: "task", among, limit: among.length });
    const names = new Map(steps.map(({ task, name }) => [task, name]));
    return attempts.map((attempt) => {
      const index = attempt.step?.task as number;
      // A step that is an array or a gang has tasks of its own.
      return { ...attempt, index, name: `${names.get(index)}${attempt.index > 0 ? `/${attempt.index}` : ""}` };
    });
  };
  return {
    ended: async (afterSeq, limit) => named(await source.ended(afterSeq, limit)),
    live: async (limit) => named(await source.live(limit)),
  };
}

function attemptsOfJob(store: StoreQueries, job: JobId): AttemptSource {
  return {
    ended: (afterSeq, limit) => store.endedAttempts(job, afterSeq, limit),
    live: (limit) => store.liveAttempts(job, limit),
  };
}

function attemptsOfTask(all: () => Promise<AttemptRecord[]>): AttemptSource {
  return {
    ended: async (afterSeq, limit) =>
      (await all()).filter(({ endedSeq }) => (endedSeq ?? 0) > afterSeq).slice(0, limit),
    live: async () => (await all()).filter(({ endedSeq }) => endedSeq === null),
  };
}
