import type { JobId } from "../../model/base/ids.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { clipRanges, countIndices, type IndexRange } from "../../model/base/ranges.ts";
import { hasEnded } from "../../model/base/states.ts";
import { reachOf, TOO_MANY_TO_CANCEL } from "../../model/base/task-pages.ts";
import type { Reply, Request } from "../../model/wire/requests.ts";
import type { JobView } from "../../model/wire/views.ts";
import { unwrap } from "../http/errors.ts";

/**
 * A cancel may name more jobs or tasks than one batch should hold, so a large one is made in parts, between which other
 * users have their turns. All parts are checked before the first is carried out.
 */

const JOBS_PER_PART = 32;
const RUNNING_JOBS_PER_PART = 1000;
const FEW_TASKS = 128;
const PARTS_AT_ONCE = 64;

type Plan = Reply<"planCancel">[number];
type PartType = "cancel" | "planCancel";

/** Parts are numbered from 0. A repeat of the whole has the same ones, since the plans are remembered like any answer. */
export type SendPart = <Type extends PartType>(
  request: Request<Type> & { type: Type },
  part: number,
) => Promise<Reply<Type>>;

function* inGroups<T>(items: Iterable<T>, size: number): Generator<T[]> {
  let group: T[] = [];
  for (const item of items) {
    if (group.push(item) < size) continue;
    yield group;
    group = [];
  }
  if (group.length > 0) yield group;
}

/**
 * The order keeps one part from letting start what a later part cancels. Jobs that wait go first, the younger before the
 * older on which they may depend. Those that run go together, since each could take what another frees. A workflow goes
 * before its runs, which it would take for failed. And a job's last tasks go before its first.
 */
function* partsOf(plans: Plan[], tasks: IndexRange[] | null): Generator<Request<"cancel">> {
  const live = plans.filter(({ job }) => !hasEnded(job.state)).sort((a, b) => b.job.id - a.job.id);
  const workflows = new Set(live.flatMap(({ job }) => (job.workflow ? job.id : [])));
  const isRun = ({ job }: Plan): boolean => workflows.has(job.parent ?? 0);
  const others = live.filter((plan) => !isRun(plan));
  const stages: [Plan[], size: number][] = [
    [others.filter(({ job }) => job.counts.running === 0), JOBS_PER_PART],
    [others.filter(({ job }) => job.counts.running > 0), RUNNING_JOBS_PER_PART],
    [live.filter(isRun), JOBS_PER_PART],
  ];
  for (const group of stages.flatMap(([stage, size]) => [...inGroups(stage, tasks ? 1 : size)])) {
    const jobs = group.map(({ job }) => job.id as JobId);
    const { spans } = group[0] as Plan;
    if (!tasks || spans.length <= 1) yield { type: "cancel", jobs, tasks };
    else for (const span of spans.toReversed()) yield { type: "cancel", jobs, tasks: clipRanges(tasks, ...span) };
  }
}

function tasksReached(plans: Plan[], tasks: IndexRange[]): number {
  const reach = reachOf(tasks);
  const sizes = plans.map(({ job }) => Object.values(job.counts).reduce((sum, count) => sum + count, 0));
  return sizes.reduce((total, size) => total + Math.min(size, reach), 0);
}

export async function cancelInParts(
  send: SendPart,
  ids: JobId[],
  tasks: IndexRange[] | null,
): Promise<Reply<"cancel">> {
  if (tasks ? ids.length * countIndices(tasks) <= FEW_TASKS : ids.length <= JOBS_PER_PART)
    return send({ type: "cancel", jobs: ids, tasks }, 0);
  let part = 0;
  const plans: Plan[] = [];
  for (const groups of inGroups(inGroups(new Set(ids), JOBS_PER_PART), PARTS_AT_ONCE))
    plans.push(...(await Promise.all(groups.map((jobs) => send({ type: "planCancel", jobs, tasks }, part++)))).flat());
  if (tasks && tasksReached(plans, tasks) > LIMITS.tasksPerJob) unwrap(TOO_MANY_TO_CANCEL);
  const views = new Map(plans.map(({ job }) => [job.id, job]));
  for (const requests of inGroups(partsOf(plans, tasks), PARTS_AT_ONCE)) {
    const replies = await Promise.all(requests.map((request) => send<"cancel">(request, part++)));
    for (const job of replies.flatMap(({ jobs }) => jobs)) views.set(job.id, job);
  }
  return { jobs: ids.map((id) => views.get(id) as JobView) };
}
