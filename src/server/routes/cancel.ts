import type { JobId } from "../../model/ids.ts";
import { clipRanges, countIndices, type IndexRange } from "../../model/ranges.ts";
import type { Reply, Request } from "../../model/requests.ts";
import { hasEnded } from "../../model/states.ts";
import type { JobView } from "../../model/views.ts";

/**
 * A cancel may name more jobs or tasks than one batch should hold, so a large one is made in parts, between which other
 * users have their turns. All parts are checked before the first is carried out.
 */

const JOBS_PER_PART = 32;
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
 * One part must not let something start that a later part cancels. So jobs that wait go before those whose room they
 * could take, the younger before the older on which they may depend, and a job's last tasks before its first.
 */
function* partsOf(plans: Plan[], tasks: IndexRange[] | null): Generator<Request<"cancel">> {
  const runs = ({ job }: Plan): number => Math.sign(job.counts.running);
  const live = plans.filter(({ job }) => !hasEnded(job.state)).sort((a, b) => runs(a) - runs(b) || b.job.id - a.job.id);
  for (const group of inGroups(live, tasks ? 1 : JOBS_PER_PART)) {
    const jobs = group.map(({ job }) => job.id as JobId);
    const { spans } = group[0] as Plan;
    if (!tasks || spans.length <= 1) yield { type: "cancel", jobs, tasks };
    else for (const span of spans.toReversed()) yield { type: "cancel", jobs, tasks: clipRanges(tasks, ...span) };
  }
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
  const views = new Map(plans.map(({ job }) => [job.id, job]));
  for (const requests of inGroups(partsOf(plans, tasks), PARTS_AT_ONCE)) {
    const replies = await Promise.all(requests.map((request) => send<"cancel">(request, part++)));
    for (const job of replies.flatMap(({ jobs }) => jobs)) views.set(job.id, job);
  }
  return { jobs: ids.map((id) => views.get(id) as JobView) };
}
