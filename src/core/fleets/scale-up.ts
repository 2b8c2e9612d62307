import { accumulate } from "../../model/base/resources.ts";
import { fixedPorts } from "../../model/job/definition.ts";
import { earmark } from "../allocation/accounts.ts";
import { quotaInTheWay, windowInTheWay } from "../allocation/rules.ts";
import { affordablePlacements } from "../scheduling/affordable.ts";
import { matchNodes } from "../scheduling/matching.ts";
import { QueueCursor } from "../scheduling/selector.ts";
import { type Placement, placementOn, placementsOn, type Sign, totalOf } from "../state/live/allocation.ts";
import type { DemandPart } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";
import { type ElasticFleet, imagineInstance } from "./template.ts";

const MOST_STARTS = 5000;

export interface ScalingPlan {
  /** How many more instances each fleet should make. */
  orders: Map<ElasticFleet, number>;
  /** Idle nodes on which a gang is counting while the rest of its nodes are made. */
  spokenFor: Set<string>;
}

function standIn(node: Node): Node {
  const copy = new Node(node.record);
  copy.free = { ...node.available };
  for (const [id, share] of node.deviceShares) copy.deviceShares.set(id, share);
  for (const port of node.busyPorts) copy.busyPorts.add(port);
  return copy;
}

/** Until an instance has joined, what its blocks would be charged is a guess. */
function asCharged(placements: Placement[]): Placement[] {
  return placements.map((placement) =>
    placement.node.record.info.address ? placement : { ...placement, booking: placement.shape.resources },
  );
}

/**
 * Simulates a pass on the instances that are on their way, in the one order, and imagines another wherever waiting
 * work finds no node. Work that a quota would stop, or that no instance would fit, makes none.
 */
class ScaleUp {
  readonly plan: ScalingPlan = { orders: new Map(), spokenFor: new Set() };
  private readonly coming: Node[] = [];
  private readonly imagined = new Map<Node, ElasticFleet>();
  /** Stand-ins for the open nodes. A lone task that fitted one would be running, so they are for gangs. */
  private present: Map<Node, Node> | undefined;
  private readonly undo: (() => void)[] = [];
  private startsLeft = MOST_STARTS;

  constructor(
    private readonly state: State,
    private readonly fleets: ElasticFleet[],
  ) {
    for (const fleet of fleets) {
      for (const { name, state: phase } of fleet.members) {
        const node = state.nodes.get(name);
        if (phase === "joining") this.coming.push(imagineInstance(fleet, name));
        else if (node?.usable && !node.open) this.coming.push(standIn(node));
      }
    }
  }

  run(): ScalingPlan {
    const { queues, nowMs, index } = this.state;
    const selector = new QueueCursor(queues.root, { nowMs, capacity: index.capacity, preemptible: false });
    for (let job = selector.job; job && this.startsLeft > 0; job = selector.job) {
      let wanted = job.startsWanted(nowMs) - job.record.nominations.length;
      while (wanted > 0 && this.startsLeft > 0 && this.place(job)) wanted--;
      selector.advance(wanted === 0 ? "next-job" : "next-class");
    }
    for (const step of this.undo) step();
    return this.plan;
  }

  private place(job: Job): boolean {
    if (job.traits.external || quotaInTheWay(job, job.demand.total)) return false;
    const spares = new Map<ElasticFleet, Node[]>();
    const candidatesFor = (part: DemandPart): Iterable<Node> => this.candidates(job, part, spares);
    const nodes = matchNodes(job.demand, candidatesFor);
    const preferred = nodes && placementsOn(nodes, job.demand);
    // Whole nodes that are there may pass a quota which smaller instances would keep to.
    const isTooDear = preferred && quotaInTheWay(job, totalOf(asCharged(preferred)));
    const placements = isTooDear ? affordablePlacements(job, candidatesFor) : preferred;
    const charged = placements && asCharged(placements);
    if (!charged || quotaInTheWay(job, totalOf(charged))) return false;
    for (const placement of placements) this.occupy(placement);
    this.charge(job, charged, 1);
    this.undo.push(() => this.charge(job, charged, -1));
    this.startsLeft--;
    return true;
  }

  private charge(job: Job, placements: Placement[], sign: Sign): void {
    earmark(job, placements, sign);
    for (const quota of job.quotas) quota.countApplication(job.application, sign);
  }

  private occupy({ node, shape, booking }: Placement): void {
    accumulate(node.free, booking, -1);
    for (const port of fixedPorts(shape)) node.busyPorts.add(port);
    const fleet = this.imagined.get(node);
    if (!fleet) this.plan.spokenFor.add(node.name);
    else if (!this.coming.includes(node)) {
      this.coming.push(node);
      this.plan.orders.set(fleet, (this.plan.orders.get(fleet) ?? 0) + 1);
    }
  }

  private *candidates(job: Job, { shape }: DemandPart, spares: Map<ElasticFleet, Node[]>): Generator<Node> {
    const { index, nowMs } = this.state;
    if (job.demand.size > 1) {
      this.present ??= new Map([...index.usable()].filter((node) => node.open).map((node) => [node, standIn(node)]));
      for (const [real, copy] of this.present)
        if (copy.fits(shape) && !windowInTheWay(job, placementOn(real, shape), nowMs)) yield copy;
    }
    yield* this.coming.filter((node) => node.fits(shape));
    for (const fleet of this.fleets) {
      const made = spares.get(fleet) ?? this.imagine(fleet, job.demand.size);
      spares.set(fleet, made);
      yield* made.filter((node) => node.fits(shape));
    }
  }

  private imagine(fleet: ElasticFleet, most: number): Node[] {
    const headroom = fleet.spec.max - fleet.members.length - (this.plan.orders.get(fleet) ?? 0);
    const failing = (fleet.failure?.retryAtMs ?? 0) > this.state.nowMs;
    const nodes = Array.from({ length: failing ? 0 : Math.min(most, headroom) }, () => imagineInstance(fleet));
    for (const node of nodes) this.imagined.set(node, fleet);
    return nodes;
  }
}

export function planScaling(state: State, fleets: ElasticFleet[]): ScalingPlan {
  return new ScaleUp(state, fleets).run();
}
