import { accumulate } from "../../model/base/resources.ts";
import { fixedPorts } from "../../model/job/definition.ts";
import { earmark } from "../allocation/accounts.ts";
import { quotaInTheWay, windowInTheWay } from "../allocation/rules.ts";
import { affordableSeats } from "../scheduling/affordable.ts";
import { matchNodes } from "../scheduling/matching.ts";
import { QueueCursor } from "../scheduling/selector.ts";
import { type DemandPart, type Seat, seatOn, seatsOn, totalOf } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";
import { type ElasticFleet, imagineInstance } from "./template.ts";

const MOST_STARTS = 5000;

export interface Needs {
  /** How many more instances each fleet should make. */
  orders: Map<ElasticFleet, number>;
  /** Idle nodes on which a gang is counting while the rest of its nodes are made. */
  spokenFor: Set<string>;
}

function standIn(node: Node): Node {
  const copy = new Node(node.record);
  copy.free = { ...node.available };
  for (const gpu of node.busyGpus) copy.busyGpus.add(gpu);
  for (const port of node.busyPorts) copy.busyPorts.add(port);
  return copy;
}

/** Until an instance has joined, what its blocks would be charged is a guess. */
function asCharged(seats: Seat[]): Seat[] {
  return seats.map((seat) => (seat.node.record.info.address ? seat : { ...seat, booking: seat.shape.resources }));
}

/**
 * Rehearses a pass on the instances that are on their way, in the one order, and imagines another wherever waiting
 * work finds no room. Work that a quota would stop, or that no instance would fit, makes none.
 */
class Rehearsal {
  readonly needs: Needs = { orders: new Map(), spokenFor: new Set() };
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

  run(): Needs {
    const { queues, nowMs, index } = this.state;
    const selector = new QueueCursor(queues.root, { nowMs, capacity: index.capacity, preemptible: false });
    for (let job = selector.job; job && this.startsLeft > 0; job = selector.job) {
      let wanted = job.startsWanted(nowMs) - job.record.rooms.length;
      while (wanted > 0 && this.startsLeft > 0 && this.seat(job)) wanted--;
      selector.advance(wanted === 0 ? "next-job" : "next-lane");
    }
    for (const step of this.undo) step();
    return this.needs;
  }

  private seat(job: Job): boolean {
    if (job.record.kind === "pod" || quotaInTheWay(job, job.demand.total)) return false;
    const spares = new Map<ElasticFleet, Node[]>();
    const candidatesFor = (part: DemandPart): Iterable<Node> => this.candidates(job, part, spares);
    const nodes = matchNodes(job.demand, candidatesFor);
    const preferred = nodes && seatsOn(nodes, job.demand);
    // Whole nodes that are there may pass a quota which smaller instances would keep to.
    const isTooDear = preferred && quotaInTheWay(job, totalOf(asCharged(preferred)));
    const seats = isTooDear ? affordableSeats(job, candidatesFor) : preferred;
    const charged = seats && asCharged(seats);
    if (!charged || quotaInTheWay(job, totalOf(charged))) return false;
    for (const seat of seats) this.occupy(seat);
    this.charge(job, charged, 1);
    this.undo.push(() => this.charge(job, charged, -1));
    this.startsLeft--;
    return true;
  }

  private charge(job: Job, seats: Seat[], sign: 1 | -1): void {
    earmark(job, seats, sign);
    for (const quota of job.quotas) quota.countSeat(job.application, sign);
  }

  private occupy({ node, shape, booking }: Seat): void {
    accumulate(node.free, booking, -1);
    for (const port of fixedPorts(shape)) node.busyPorts.add(port);
    const fleet = this.imagined.get(node);
    if (!fleet) this.needs.spokenFor.add(node.name);
    else if (!this.coming.includes(node)) {
      this.coming.push(node);
      this.needs.orders.set(fleet, (this.needs.orders.get(fleet) ?? 0) + 1);
    }
  }

  private *candidates(job: Job, { shape }: DemandPart, spares: Map<ElasticFleet, Node[]>): Generator<Node> {
    const { index, nowMs } = this.state;
    if (job.demand.size > 1) {
      this.present ??= new Map([...index.usable()].filter((node) => node.open).map((node) => [node, standIn(node)]));
      for (const [real, copy] of this.present)
        if (copy.hasRoom(shape) && !windowInTheWay(job, seatOn(real, shape), nowMs)) yield copy;
    }
    yield* this.coming.filter((node) => node.hasRoom(shape));
    for (const fleet of this.fleets) {
      const made = spares.get(fleet) ?? this.imagine(fleet, job.demand.size);
      spares.set(fleet, made);
      yield* made.filter((node) => node.hasRoom(shape));
    }
  }

  private imagine(fleet: ElasticFleet, most: number): Node[] {
    const headroom = fleet.spec.max - fleet.members.length - (this.needs.orders.get(fleet) ?? 0);
    const failing = (fleet.failure?.retryAtMs ?? 0) > this.state.nowMs;
    const nodes = Array.from({ length: failing ? 0 : Math.min(most, headroom) }, () => imagineInstance(fleet));
    for (const node of nodes) this.imagined.set(node, fleet);
    return nodes;
  }
}

export function needsOfWaitingWork(state: State, fleets: ElasticFleet[]): Needs {
  return new Rehearsal(state, fleets).run();
}
