import type { AuditView, JobView, TaskView } from "../src/client/index.ts";
import { LOST_RETRIES } from "../src/model/base/limits.ts";
import { peak, type Run } from "../test/support/evidence.ts";
import { type Acknowledged, type Acknowledgements, CPUS_PER_USER, USERS } from "./load.ts";
import { NODE_SIZE, NODES } from "./testbed.ts";

/** What the clients, the cluster and the tasks themselves saw of one run. The three must agree. */
export interface Observations {
  promised: Acknowledgements;
  jobs: (JobView & { tasks: TaskView[] })[];
  audit: AuditView;
  runs: Run[];
}

function groupBy<T, Key>(items: T[], keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  return groups;
}

/** A job may fail only because it lost more nodes than it is allowed to, or was evicted and may not run again. */
function mayHaveFailed({ spec }: Acknowledged, tasks: TaskView[]): boolean {
  const losses = (of: TaskView[]): number =>
    of.flatMap(({ attempts }) => attempts).filter(({ state }) => state === "lost").length;
  if (spec.nodes) return losses(tasks) > LOST_RETRIES;
  const interrupted = ({ attempts: [first] }: TaskView): boolean => ["lost", "preempted"].includes(first?.state ?? "");
  const excused = (task: TaskView): boolean => (spec.atMostOnce ? interrupted(task) : losses([task]) > LOST_RETRIES);
  return tasks.filter(({ state }) => state !== "succeeded").every(excused);
}

function* lost({ promised, jobs, runs }: Observations): Generator<string> {
  const stored = new Map(jobs.map((job) => [job.id, job]));
  const finished = new Set(runs.filter(({ endLine }) => endLine !== null).map(({ attempt }) => attempt));
  for (const acknowledged of promised.jobs) {
    const { id, spec, cancelled } = acknowledged;
    const job = stored.get(id);
    if (job?.name !== spec.name) {
      yield `job ${id} was acknowledged, and is gone`;
      continue;
    }
    const expected = cancelled ? "cancelled" : "succeeded";
    if (job.state !== expected && !(job.state === "failed" && mayHaveFailed(acknowledged, job.tasks))) {
      yield `job ${id} (${spec.name}) is ${job.state}, not ${expected}`;
    }
    for (const { index, state, attempts } of job.tasks) {
      if (state === "succeeded" && !finished.has(attempts.at(-1)?.id ?? 0)) {
        yield `task ${index} of job ${id} shows as succeeded, but never ran to its end`;
      }
    }
  }
}

function* doubled({ promised, jobs, runs }: Observations): Generator<string> {
  const acknowledged = new Map(promised.jobs.map((job) => [job.id, job]));
  const ofAttempt = groupBy(runs, ({ attempt }) => attempt);
  for (const [attempt, starts] of ofAttempt) if (starts.length > 1) yield `attempt ${attempt} started twice`;
  const recorded = new Set<string>();
  for (const { id, name, tasks } of jobs) {
    if (!acknowledged.has(id)) yield `job ${id} (${name}) exists, but no client was given its id`;
    for (const { index, attempts } of tasks) {
      for (const attempt of attempts) recorded.add(`${id} ${index} ${attempt.id} ${attempt.node}`);
      const ran = (of: typeof attempts): Run[] => of.flatMap((attempt) => ofAttempt.get(attempt.id) ?? []);
      const task = `task ${index} of job ${id}`;
      if (acknowledged.get(id)?.spec.atMostOnce && ran(attempts).length > 1) yield `${task} ran twice`;
      // A lost attempt may run on out of sight.
      if (held(ran(attempts.filter(({ state }) => state !== "lost")), () => 1) > 1) yield `${task} ran twice at once`;
    }
  }
  for (const { job, index, attempt, node } of runs) {
    if (!recorded.has(`${job} ${index} ${attempt} ${node}`)) yield `attempt ${attempt} ran, but is not on record`;
  }
}

/** A run that SIGKILL ended has no end on record, so it counts only for the moment of its start. */
function held(runs: Run[], amount?: (run: Run) => number): number {
  return peak(
    runs.map((run) => ({ ...run, endLine: run.endLine ?? run.startLine + 0.5 })),
    amount,
  );
}

function* overbooked({ promised, jobs, runs }: Observations): Generator<string> {
  for (const node of NODES) {
    const here = runs.filter((run) => run.node === node);
    if (held(here) > NODE_SIZE.cpus) yield `${node} ran ${held(here)} CPUs' worth at once`;
    for (const gpu of new Set(here.flatMap(({ gpus }) => gpus))) {
      if (held(here, ({ gpus }) => Number(gpus.includes(gpu))) > 1) yield `GPU ${gpu} of ${node} was shared`;
    }
  }
  for (const user of USERS) {
    const limited = jobs.filter((job) => job.user === user && !job.preemptible);
    const attempts = limited.flatMap(({ tasks }) => tasks.flatMap((task) => task.attempts));
    const charged = new Set(attempts.filter(({ state }) => state !== "lost").map(({ id }) => id));
    const cpus = held(runs.filter(({ attempt }) => charged.has(attempt)));
    if (cpus > CPUS_PER_USER) yield `${user} ran ${cpus} CPUs' worth at once`;
  }
  const bound = new Set(promised.jobs.filter(({ spec }) => spec.reservation).map(({ id }) => id));
  for (const { node, name, startMs, endMs, knownAfterJob } of promised.windows) {
    // The node of earlier work may have been out of reach ever since the grant. Later work is told as it starts.
    const outsiders = runs.filter((run) => run.node === node && run.job >= knownAfterJob && !bound.has(run.job));
    const intruder = outsiders.find((run) => run.startMs < endMs && (run.endMs ?? run.startMs) > startMs);
    if (intruder) yield `attempt ${intruder.attempt} ran on ${node} in the window of ${name}`;
  }
}

/** Everything that went wrong, in words. */
export function problemsIn(observations: Observations): string[] {
  return [
    ...lost(observations),
    ...doubled(observations),
    ...overbooked(observations),
    ...observations.audit.violations.map(({ promise, message }) => `berth audit: ${promise} ${message}`),
  ];
}
