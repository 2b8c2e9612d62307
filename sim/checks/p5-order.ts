import type { JobDefinition, Part } from "../../src/model/job/definition.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { JobRecord } from "../../src/model/records/job.ts";
import { latenessMs } from "../engine/plan.ts";
import type { Decision } from "../store/decision.ts";
import { isOfKubernetes, type Tables } from "../store/tables.ts";
import type { Check, World } from "../world/world.ts";
import { type Amounts, definitionOf, hasTaskFor, jobOf, liveWhere, total, wantedBy } from "./accounting.ts";
import { isOpenTo } from "./p12-users.ts";
import { beyond, capsOn, inBookedUnits, inherited, isWithin, type Level, levelsTo } from "./queues.ts";

const OVERDUE_MS = 2 * 86_400_000;
const TOLERANCE = 1e-9;

/** A placement, and the work that was charged to queues just before it. */
interface Placement {
  tables: Tables;
  nowMs: number;
  served: JobRecord;
  held: AttemptRecord[];
}

/** Whether the order says that the job left waiting should have gone first. Nothing, where it leaves that open. */
type Comparison = { between: "two jobs" | "two submitters" | "two queues"; outOfOrder: boolean } | undefined;

const texts = new WeakMap<Part[], string>();

function textOf(parts: Part[]): string {
  if (!texts.has(parts)) texts.set(parts, JSON.stringify(parts));
  return texts.get(parts) as string;
}

function asksTheSame(a: JobDefinition, b: JobDefinition): boolean {
  if (a.policy.timeLimitMs !== b.policy.timeLimitMs || a.policy.stopGraceMs !== b.policy.stopGraceMs) return false;
  return (
    a.policy.preemptible === b.policy.preemptible &&
    a.policy.atMostOnce === b.policy.atMostOnce &&
    textOf(a.parts) === textOf(b.parts)
  );
}

function capacityOf({ nodes }: Tables): Record<string, number> {
  return total(
    [...nodes.values()]
      .filter((node) => !node.lost && !node.draining)
      .map(({ info }) => ({ resources: info.capacity })),
  );
}

function dominant(used: Amounts, whole: Amounts): number {
  return Math.max(0, ...Object.keys(used).map((name) => (whole[name] ? (used[name] ?? 0) / whole[name] : 0)));
}

/** Above zero if the first is the younger. A step is as old as its workflow. */
function byAge(a: JobRecord, b: JobRecord): number {
  return (a.step?.workflow ?? a.id) - (b.step?.workflow ?? b.id) || a.id - b.id;
}

function withinLeaf({ tables, nowMs, served, held }: Placement, waiting: JobRecord): Comparison {
  const levels = levelsTo(tables.queues, served.queue);
  const order = inherited(levels, "order") ?? "fair";
  if (order !== "fifo" && nowMs - served.submittedAtMs >= (inherited(levels, "overdueMs") ?? OVERDUE_MS))
    return undefined;
  if (order === "fifo" || waiting.user === served.user)
    return { between: "two jobs", outOfOrder: (waiting.priority - served.priority || byAge(served, waiting)) > 0 };
  if (order !== "fair" || inherited(levels, "usageHalfLifeMs")) return undefined;
  const capacity = capacityOf(tables);
  const share = (job: JobRecord): number =>
    dominant(total(held.filter(({ user, queue }) => user === job.user && queue === job.queue)), capacity);
  return { between: "two submitters", outOfOrder: share(waiting) < share(served) - TOLERANCE };
}

/** Used ÷ guaranteed, else ÷ the most that it could have, by weight. */
function queueShare({ tables, held }: Placement, { path, settings }: Level): number {
  const whole = capacityOf(tables);
  for (const above of levelsTo(tables.queues, path)) {
    for (const [name, most] of Object.entries(inBookedUnits(above.settings.max)))
      whole[name] = Math.min(most, whole[name] ?? 0);
  }
  const used = total(held.filter(({ queue }) => isWithin(queue, path)));
  return dominant(used, { ...whole, ...inBookedUnits(settings.guaranteed) }) / (settings.weight ?? 1);
}

function betweenQueues(placement: Placement, waiting: JobRecord): Comparison {
  const { tables, served } = placement;
  const [ours, theirs] = [levelsTo(tables.queues, served.queue), levelsTo(tables.queues, waiting.queue)];
  const fork = ours.findIndex((level, depth) => level.path !== theirs[depth]?.path);
  const [first, second] = [ours[fork], theirs[fork]] as [Level, Level];
  // A parent's priority depends on which of its children is on offer, which only the scheduler could say.
  const borrowsPriority = [...tables.liveJobs.values()].some(({ queue }) => {
    const levels = isWithin(queue, first.path) || isWithin(queue, second.path) ? levelsTo(tables.queues, queue) : [];
    return levels.some(({ settings }, depth) => depth > fork && settings.priority);
  });
  if (borrowsPriority) return undefined;
  const lead = (second.settings.priority ?? 0) - (first.settings.priority ?? 0);
  const outOfOrder = lead === 0 ? queueShare(placement, second) < queueShare(placement, first) - TOLERANCE : lead > 0;
  return { between: "two queues", outOfOrder };
}

function mayBeCapped({ tables, held }: Placement, job: JobRecord, asked: Amounts): boolean {
  return capsOn(tables.queues, job).some((cap) => {
    if (cap.maxApplications !== undefined && !job.countsAsRunning) return true;
    const used = total([...held.filter((attempt) => cap.covers(jobOf(tables, attempt))), { resources: asked }]);
    const nominated = [...tables.liveJobs.values()].some((other) => other.nominations.length > 0 && cap.covers(other));
    return nominated || beyond(cap, used, asked) !== undefined;
  });
}

/**
 * P5. Of two jobs that ask for the very same, whatever one is given the other could have had. So where one is served
 * and the other is left waiting under no quota, the order alone has decided, and it can be checked without a scheduler.
 */
export function oneFairOrder(world: World): Check {
  const { tables } = world;

  const allOpenTo = (user: string): boolean => [...tables.nodes.keys()].every((node) => isOpenTo(tables, node, user));

  function checkPlacement(attempt: AttemptRecord, { before, placed, nowMs }: Decision): void {
    const served = jobOf(tables, attempt);
    const gang = served.kind === "gang";
    // Pods that ask for the same still differ in whom they can live with.
    if (isOfKubernetes(served)) return;
    // Its job was nominated for the node earlier.
    if (before.get(served.id)?.nominations.length) return;
    if (attempt.reservation !== null || (gang && attempt.position > 0)) return;
    const demand = definitionOf(tables, attempt);
    const compared = new Set<string>();
    let placement: Placement | undefined;
    for (const waiting of tables.liveJobs.values()) {
      if (waiting === served || waiting.reservation || waiting.nominations.length > 0) continue;
      if (waiting.kind !== "service" && !asksTheSame(waiting.definition, demand)) continue;
      // A throttled user's job joins the order only when it has its turn after its start time.
      const { startAtMs } = waiting.definition;
      if (startAtMs && waiting.waitingSinceMs < startAtMs && nowMs < startAtMs + latenessMs(world.plan)) continue;
      const wanted = wantedBy(tables, waiting, nowMs);
      if (!wanted || !asksTheSame(wanted, demand) || !hasTaskFor(tables, waiting, attempt.node)) continue;
      if (!isOpenTo(tables, attempt.node, waiting.user) || (gang && !allOpenTo(waiting.user))) continue;
      const standing = `${waiting.queue} ${waiting.user} ${waiting.priority} ${byAge(served, waiting) > 0}`;
      if (compared.has(standing)) continue;
      compared.add(standing);
      placement ??= {
        tables,
        nowMs,
        served,
        held: liveWhere(tables, ({ id, reservation }) => id < attempt.id && reservation === null),
      };
      const verdict =
        waiting.queue === served.queue ? withinLeaf(placement, waiting) : betweenQueues(placement, waiting);
      if (verdict) world.count(`the order of ${verdict.between} is checked`);
      if (verdict && served.kind === "verified") world.count("a copy's place in the order is checked");
      if (verdict && served.step) world.count("a step's place in the order is checked");
      if (!verdict?.outOfOrder) continue;
      if (mayBeCapped(placement, waiting, total(gang ? placed.filter(({ job }) => job === served.id) : [attempt])))
        continue;
      const [first, second] = [served, waiting].map(({ id, user, queue }) => `job ${id} (${user}, ${queue})`);
      world.fail(
        "P5",
        `${first} gets attempt ${attempt.id}, but by the order of ${verdict.between} ${second} was first`,
      );
    }
  }

  return {
    committed(decision): void {
      // A fleet gives up its idle instances after the pass, whose shares were of a larger cluster.
      if (decision.commit.removedNodes.length > 0) return;
      for (const attempt of decision.placed) checkPlacement(attempt, decision);
    },
  };
}
