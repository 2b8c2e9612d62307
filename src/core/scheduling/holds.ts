import { accumulate, covers, MEMORY, MILLI_CPUS, type Resources, sum } from "../../model/base/resources.ts";
import { type Shape, sharePort } from "../../model/job/definition.ts";
import { forecast } from "../allocation/forecast.ts";
import { chargeVaries } from "../allocation/rules.ts";
import { firstConflict } from "../allocation/windows.ts";
import { Heap } from "../collections/heap.ts";
import { type Forecast, sooner } from "../state/indexes/availability-profile.ts";
import type { BackfillLimit } from "../state/indexes/free-nodes.ts";
import { type Placement, placementOn } from "../state/live/allocation.ts";
import { competitionOn, plannedEndMs } from "../state/live/attempt.ts";
import { horizonMs } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";
import { affordablePlacements } from "./affordable.ts";
import { byNode, type Fit, NOW } from "./packing.ts";

const MOST_HOLDS = 16;

/** Behind work without limits nobody can say what would delay a hold, so only work this short passes it. */
export const SHORT_WORK_MS = 600_000;

const MOST_ROUNDS = 8;

const SHUT: BackfillLimit = { gapMs: -1, milliCpus: -1, memory: -1, reserved: false };

/** One node of a hold. `spare` is what the held job will not need there, as of the node's `attempts` when it was found. */
interface Held {
  hold: Hold;
  shape: Shape;
  booking: Resources;
  spare: Resources | undefined;
  limit: BackfillLimit | undefined;
  attempts: number;
}

export interface Hold {
  job: Job;
  placements: readonly Placement[];
  /** Infinity while it waits for work without a limit. */
  atMs: number;
}

type Lead = Forecast & { node: Node };

function* nodesOf(leads: Iterable<Lead>): Generator<Node> {
  for (const { node } of leads) yield node;
}

/** The holds of one round of one pass. They are never stored, and the next pass works them out afresh. */
export class Holds {
  readonly byJob = new Map<Job, Hold>();
  private readonly byNode = new Map<Node, Held>();
  /** Demands for which the nodes that are left can give no hold. */
  private readonly hopeless = new Set<string>();

  constructor(private readonly state: State) {}

  get full(): boolean {
    return this.byJob.size === MOST_HOLDS || this.byNode.size >= this.state.index.usableCount;
  }

  /** Holds the nodes on which a blocked job could start soonest, if there are enough that are not held already. */
  add(job: Job): boolean {
    const { demand, reservation } = job;
    const unheld = (reservation?.nodes.size ?? this.state.index.usableCount) - this.byNode.size;
    if (this.full || unheld < demand.fewestNodes || this.hopeless.has(job.fitKey)) return false;
    const possible = reservation || this.state.index.couldHost(demand);
    const hold = possible ? this.find(job) : undefined;
    if (!hold) {
      if (!chargeVaries(this.state, job)) this.hopeless.add(job.fitKey);
      return false;
    }
    this.byJob.set(job, hold);
    for (const { node, shape, booking } of hold.placements)
      this.byNode.set(node, { hold, shape, booking, spare: undefined, limit: undefined, attempts: 0 });
    return true;
  }

  /** The hold that a job's task would delay by taking a placement now. */
  inTheWay(job: Job, { node, shape, booking }: Placement): Hold | undefined {
    const held = this.byNode.get(node);
    if (!held) return undefined;
    const { atMs } = held.hold;
    if (this.endsBefore(job, node, booking, atMs)) return undefined;
    // It may stay if it takes only what the held job will not need, whichever of the tasks without limits end.
    if (!covers(this.spareOn(node, held), booking) || sharePort(shape, held.shape)) return held.hold;
    const both = sum(booking, held.booking);
    const crowded =
      Number.isFinite(atMs) && !job.reservation && firstConflict(node, both, { fromMs: atMs, lengthMs: 1 });
    return crowded ? held.hold : undefined;
  }

  has(node: Node): boolean {
    return this.byNode.has(node);
  }

  /** Rules out most of what `inTheWay` would, and nothing else. */
  limitOn(node: Node): BackfillLimit | undefined {
    const held = this.byNode.get(node);
    if (!held || (held.limit && held.attempts === node.attempts.size)) return held?.limit;
    const { atMs } = held.hold;
    const spare = this.spareOn(node, held);
    const [milliCpus, memory] = [Math.max(0, spare[MILLI_CPUS] ?? 0), Math.max(0, spare[MEMORY] ?? 0)];
    const gapMs = Number.isFinite(atMs) ? atMs - this.state.nowMs : SHORT_WORK_MS;
    held.limit = { gapMs, milliCpus, memory, reserved: node.reservations.size > 0 };
    return held.limit;
  }

  /** Within a round, a node's attempts only grow in number. */
  private spareOn(node: Node, held: Held): Resources {
    if (held.spare && held.attempts === node.attempts.size) return held.spare;
    const { atMs, job } = held.hold;
    const { free, rivals } = competitionOn(node, job.reservation);
    for (const rival of Number.isFinite(atMs) ? rivals : []) {
      if (plannedEndMs(rival) <= atMs) accumulate(free, rival.record.resources);
    }
    accumulate(free, held.booking, -1);
    held.spare = free;
    held.limit = undefined;
    held.attempts = node.attempts.size;
    return free;
  }

  private endsBefore({ demand, reservation: own }: Job, node: Node, booking: Resources, atMs: number): boolean {
    const { nowMs } = this.state;
    if (!Number.isFinite(atMs)) return demand.plannedMs <= SHORT_WORK_MS;
    // Work that a reservation will clear away by then ends in time too.
    const span = { fromMs: nowMs, lengthMs: atMs - nowMs, own };
    return nowMs + demand.plannedMs <= atMs || firstConflict(node, booking, span) !== undefined;
  }

  /** A gang's ranks must all be clear of windows at one instant, so the search repeats from the latest of them. */
  private find(job: Job): Hold | undefined {
    let fromMs = this.state.nowMs;
    const { parts, size } = job.demand;
    const lone = size === 1 && !chargeVaries(this.state, job) ? parts[0]?.shape : undefined;
    if (lone) {
      const best = this.soonestFirst(job, lone, fromMs).next().value;
      return best && { job, placements: [placementOn(best.node, lone)], atMs: best.atMs };
    }
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const inTime: Fit = (placement) => forecast(job, placement, fromMs) !== undefined;
      const ranks = affordablePlacements(job, ({ shape }) => nodesOf(this.soonestFirst(job, shape, fromMs)), [
        (placement) => NOW(placement) && inTime(placement),
        inTime,
      ]);
      if (!ranks) return undefined;
      const placements = byNode(job.demand, ranks);
      const atMs = Math.max(...placements.map((placement) => (forecast(job, placement, fromMs) as Forecast).atMs));
      const agreed =
        placements.length === 1 ||
        !Number.isFinite(atMs) ||
        placements.every((placement) => forecast(job, placement, atMs)?.atMs === atMs);
      if (agreed) return { job, placements, atMs };
      fromMs = atMs;
    }
    return undefined;
  }

  /** Each node that might do, with the soonest that it could. They come in that order. */
  private *leads({ demand, reservation }: Job, shape: Shape, fromMs: number): Generator<Lead> {
    const { index, nowMs } = this.state;
    const fits = reservation || index.freeNodes.mayFit(demand, nowMs, (node) => (this.has(node) ? SHUT : undefined));
    for (const node of fits ? (reservation?.nodes ?? index.freeNodes.thatFit(demand, shape, "spread", nowMs)) : []) {
      yield { node, atMs: fromMs, exits: 0 };
    }
    if (!reservation) yield* index.availability.soonestWith(shape.resources, fromMs, horizonMs(demand, false));
  }

  private *soonestFirst(job: Job, shape: Shape, fromMs: number): Generator<Lead, undefined> {
    const seen = new Set<Node>();
    const options = new Heap<Lead & { turn: number }>((a, b) => sooner(a, b) || a.turn - b.turn);
    for (const lead of this.leads(job, shape, fromMs)) {
      const { node } = lead;
      if (this.byNode.has(node)) continue;
      if (!seen.has(node)) {
        seen.add(node);
        const suits = node.usable && (job.reservation?.suits(node, shape) ?? node.suits(shape)) && job.accepts(node);
        const found = suits && forecast(job, placementOn(node, shape), fromMs);
        if (found) options.push({ atMs: found.atMs, exits: found.exits, node, turn: seen.size });
      }
      // No later lead can do better than this one promises.
      const promised = { atMs: Math.max(lead.atMs, fromMs), exits: lead.exits };
      for (let best = options.top; best && sooner(best, promised) <= 0; best = options.top) {
        options.pop();
        yield best;
      }
    }
    for (let best = options.top; best; best = options.top) {
      options.pop();
      yield best;
    }
  }
}
