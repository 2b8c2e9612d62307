import { covers, type Resources } from "../../../model/base/resources.ts";
import type { Shape } from "../../../model/job/definition.ts";
import type { ReservationRecord } from "../../../model/reservation/record.ts";
import { firstPlace } from "../../collections/heap.ts";
import { placementOn } from "./allocation.ts";
import { Backlog } from "./backlog.ts";
import type { Job } from "./job.ts";
import type { Node } from "./node.ts";

/** Other work is killed this long before a window opens, so that it has really gone by then. */
export const CLEARANCE_MS = 500;

/** Windows of one length, given by their starts in order. */
export interface Windows {
  startsMs: readonly number[];
  durationMs: number;
}

/** The starts of the windows that overlap the time from `fromMs` until `untilMs`. */
export function startsOverlapping({ startsMs, durationMs }: Windows, fromMs: number, untilMs: number): number[] {
  const first = firstPlace(startsMs.length, (place) => (startsMs[place] as number) + durationMs > fromMs);
  const beyond = firstPlace(startsMs.length, (place) => (startsMs[place] as number) >= untilMs);
  return startsMs.slice(first, beyond);
}

/** A reservation that has not ended. */
export class Reservation {
  /** Those of the record's nodes that still exist. */
  readonly nodes = new Set<Node>();
  /** The live jobs bound to it. */
  readonly jobs = new Set<Job>();
  readonly backlog: Backlog;
  /** Names its latest timer. */
  generation = 0;
  /** Something has changed on its nodes or among its jobs that may let one start. */
  passDue = true;

  constructor(readonly record: ReservationRecord) {
    this.backlog = new Backlog(record.name);
  }

  get name(): string {
    return this.record.name;
  }

  get startMs(): number {
    return this.record.startsMs[0] as number;
  }

  get endMs(): number {
    return this.startMs + this.record.durationMs;
  }

  /** It lacks nodes that the end of some other work might give it. */
  get wantsNodes(): boolean {
    return this.record.degraded || this.record.target.kind === "all";
  }

  /** When the window that is open at `atMs` closes, if one is. */
  closesAfter(atMs: number): number | undefined {
    const [startMs] = startsOverlapping(this.record, atMs, atMs + 1);
    return startMs === undefined ? undefined : startMs + this.record.durationMs;
  }

  claimOn(node: Node): Resources {
    const { target } = this.record;
    return target.kind === "part" ? target.resources : node.capacity;
  }

  /** Whether a bound task of this shape could run on the node, if no other did. */
  suits(node: Node, shape: Shape): boolean {
    return node.suits(shape) && covers(this.claimOn(node), placementOn(node, shape).booking);
  }
}

/** An instant, and the reservations that hold part of the node then. */
export interface Opening {
  atMs: number;
  reservations: Reservation[];
}
