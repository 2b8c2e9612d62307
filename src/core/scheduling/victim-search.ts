import { accumulate, covers, type Resources, sum } from "../../model/base/resources.ts";
import { fixedPorts, type Shape, sharePort } from "../../model/job/definition.ts";
import { besideNominations, windowInTheWay } from "../allocation/rules.ts";
import { type Placement, placementOn, placementsOn, totalOf } from "../state/live/allocation.ts";
import type { Attempt } from "../state/live/attempt.ts";
import type { DemandPart } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import type { Queue } from "../state/live/queue.ts";
import type { Quota } from "../state/live/quota.ts";
import type { State } from "../state/state.ts";
import { mayStop, type Victim, victimOf } from "./entitlement.ts";
import type { Holds } from "./holds.ts";
import { matchNodes } from "./matching.ts";
import { byNode, type Fit } from "./packing.ts";

/** What it costs to stop some victims. Compared in this order: tasks that did not volunteer, all tasks, age. */
type Cost = [unwilling: number, tasks: number, age: number];

function costOf(victims: readonly Victim[]): Cost {
  const tasks = (some: readonly Victim[]): number => some.reduce((total, { attempts }) => total + attempts.length, 0);
  const oldest = Math.min(Number.MAX_SAFE_INTEGER, ...victims.map(({ youth }) => youth));
  return [tasks(victims.filter(({ job }) => !job.demand.preemptible)), tasks(victims), -oldest];
}

function cheaper(a: Cost, b: Cost): number {
  return a[0] - b[0] || a[1] - b[1] || a[2] - b[2];
}

/** How much of what is `missing` the `freed` resources make up, counting each resource as a fraction. */
function relief(freed: Resources, missing: Resources): number {
  let total = 0;
  for (const [name, amount] of Object.entries(missing))
    if (amount > 0) total += Math.min(1, (freed[name] ?? 0) / amount);
  return total;
}

/** A search for the fewest and youngest victims whose going would let one demand start. It changes nothing. */
export class VictimSearch {
  constructor(
    private readonly state: State,
    private readonly job: Job,
    private readonly scope: ReadonlySet<Queue>,
    private readonly holds: Holds,
  ) {}

  plan(): { placements: Placement[]; victims: Victim[] } | undefined {
    const { demand } = this.job;
    let victims = this.clearQuotas(demand.total, []);
    if (!victims) return undefined;
    const forQuotas = victims;
    const fits: Fit[] = [
      (placement) => this.isClear(placement, forQuotas),
      (placement) => this.clearPlacement(placement, forQuotas) !== undefined,
    ];
    const nodes = matchNodes(demand, (part) => this.cheapestFirst(part, forQuotas), fits);
    if (!nodes) return undefined;
    const placements = placementsOn(nodes, demand);
    const wanted = byNode(demand, placements);
    for (const placement of wanted) victims &&= this.clearPlacement(placement, victims);
    victims &&= this.clearQuotas(totalOf(placements), victims);
    if (!victims) return undefined;
    const suffices = (some: Victim[]): boolean =>
      !this.fullQuota(totalOf(placements), some) && wanted.every((placement) => this.isClear(placement, some));
    return { placements, victims: spareNeedless(victims, 0, suffices) };
  }

  /** The quota that `total` would pass although the victims, and all that is leaving already, had gone. */
  private fullQuota(total: Resources, victims: readonly Victim[]): { quota: Quota; missing: Resources } | undefined {
    const gone = [...this.state.attempts.leaving, ...victims.flatMap(({ attempts }) => attempts)];
    for (const quota of this.job.quotas.filter(({ capped }) => capped)) {
      const change = { ...quota.earmarked };
      for (const { job, record } of gone) if (job.quotas.includes(quota)) accumulate(change, record.resources, -1);
      const resource = quota.lacks(total, change);
      if (!resource) continue;
      const over = (sum(sum(quota.used, change), total)[resource] as number) - (quota.max[resource] as number);
      return { quota, missing: { [resource]: over } };
    }
    return undefined;
  }

  private clearQuotas(total: Resources, taken: Victim[]): Victim[] | undefined {
    const victims = [...taken];
    for (let full = this.fullQuota(total, victims); full; full = this.fullQuota(total, victims)) {
      const { quota, missing } = full;
      const pool = this.scope.size > 0 ? this.state.attempts.values() : this.state.attempts.preemptible;
      const charged = [...pool].filter(({ job }) => job.quotas.includes(quota));
      const next = this.bestVictim(charged, victims, ({ total: freed }) => relief(freed, missing));
      if (!next || next.relief === 0) return undefined;
      victims.push(next.victim);
    }
    return victims;
  }

  private isGone(victims: readonly Victim[]): (attempt: Attempt) => boolean {
    return (attempt) =>
      this.state.attempts.leaving.has(attempt) || victims.some(({ attempts }) => attempts.includes(attempt));
  }

  private freeOn(node: Node, victims: readonly Victim[]): Resources {
    const free = { ...node.available };
    const isGone = this.isGone(victims);
    for (const attempt of node.attempts) if (isGone(attempt)) accumulate(free, attempt.record.resources);
    return free;
  }

  private isClear(placement: Placement, victims: readonly Victim[]): boolean {
    const { node, shape, booking } = placement;
    const isGone = this.isGone(victims);
    const busy = new Set([...node.attempts].flatMap((attempt) => (isGone(attempt) ? [] : attempt.record.gpus)));
    if (!covers(this.freeOn(node, victims), booking) || !node.hasGpus(shape, busy)) return false;
    return !windowInTheWay(this.job, besideNominations(placement), this.state.nowMs, isGone);
  }

  private clearPlacement(placement: Placement, taken: Victim[]): Victim[] | undefined {
    const { node, booking } = placement;
    const victims = [...taken];
    while (!this.isClear(placement, victims)) {
      const missing = sum(booking, this.freeOn(node, victims), -1);
      const here = ({ attempts }: Victim): Resources =>
        attempts.find((attempt) => attempt.node === node)?.record.resources ?? {};
      const next = this.bestVictim(node.attempts, victims, (victim) => relief(here(victim), missing));
      if (!next) return undefined;
      victims.push(next.victim);
    }
    return spareNeedless(victims, taken.length, (some) => this.isClear(placement, some));
  }

  /** One that helps at all; then a volunteer; then the one that helps most for each task stopped; then the youngest. */
  private bestVictim(
    attempts: Iterable<Attempt>,
    taken: readonly Victim[],
    reliefBy: (victim: Victim) => number,
  ): { victim: Victim; relief: number } | undefined {
    const isGone = this.isGone(taken);
    return [...attempts]
      .filter((attempt) => !isGone(attempt) && (this.scope.size > 0 || attempt.job.demand.preemptible))
      .map(victimOf)
      .filter((victim) => mayStop(this.job, this.scope, victim, taken))
      .map((victim) => ({ victim, relief: reliefBy(victim) / victim.attempts.length }))
      .sort(
        (a, b) =>
          Math.sign(b.relief) - Math.sign(a.relief) ||
          Number(b.victim.job.demand.preemptible) - Number(a.victim.job.demand.preemptible) ||
          b.relief - a.relief ||
          b.victim.youth - a.victim.youth,
      )[0];
  }

  /** A task that is waiting on a nomination will want its ports too. */
  private hasPorts(node: Node, shape: Shape): boolean {
    if (fixedPorts(shape).length === 0) return node.hasPorts(shape);
    const nominated = [...this.state.jobs.nominated].flatMap((job) => [...job.nominations.values()].flat());
    return (
      node.hasPorts(shape) &&
      !nominated.some((placement) => placement.node === node && sharePort(placement.shape, shape))
    );
  }

  /** Without a guarantee to claim, only these nodes can take it: those that are free, and those whose work yields or is leaving. */
  private withVolunteers(shape: Shape): Iterable<Node> {
    const { index, attempts, nowMs } = this.state;
    const free = index.freeNodes.thatFit(this.job.demand, shape, "spread", nowMs);
    return new Set([...free, ...[...attempts.preemptible, ...attempts.leaving].map(({ node }) => node)]);
  }

  private cheapestFirst({ shape }: DemandPart, taken: Victim[]): Node[] {
    const options: { node: Node; cost: Cost }[] = [];
    for (const node of this.scope.size > 0 || taken.length > 0
      ? this.state.index.usable()
      : this.withVolunteers(shape)) {
      if (!node.open || !node.suits(shape) || !this.hasPorts(node, shape) || !this.job.accepts(node)) continue;
      const placement = placementOn(node, shape);
      const victims = this.clearPlacement(placement, taken);
      if (!victims) continue;
      const cost = costOf(victims.slice(taken.length));
      // A guarantee outranks a hold; the chance to displace volunteers does not.
      if (cost[0] > 0 || !this.holds.inTheWay(this.job, placement)) options.push({ node, cost });
    }
    return options.sort((a, b) => cheaper(a.cost, b.cost)).map(({ node }) => node);
  }
}

/** Drops each victim from place `from` on that the others make needless, the costliest first. */
function spareNeedless(victims: Victim[], from: number, suffices: (some: Victim[]) => boolean): Victim[] {
  let kept = victims;
  for (const victim of victims.slice(from).sort((a, b) => cheaper(costOf([b]), costOf([a])))) {
    const others = kept.filter((other) => other !== victim);
    if (suffices(others)) kept = others;
  }
  return kept;
}
