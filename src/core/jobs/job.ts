import { IndexMap } from "../../model/ranges.ts";
import type { AttemptRecord, JobRecord, Room } from "../../model/records.ts";
import type { Node } from "../nodes/node.ts";
import type { Queue } from "../queues/queue.ts";
import type { Quota } from "../queues/quota.ts";
import type { Reservation } from "../reservations/reservation.ts";
import type { Lane, Submitter } from "../scheduling/backlog.ts";
import { type Demand, demandOf, type Seat } from "../scheduling/demand.ts";
import { startableSlots } from "../services/replicas.ts";
import type { App } from "./apps.ts";
import type { TaskTable } from "./task-table.ts";

/** A live job: its record, and the links that are worked out again when it is loaded. */
export class Job {
  /** It changes only for a service, from one version to another. */
  demand: Demand;
  readonly attempts = new Set<Attempt>();
  /** What each of the record's rooms has set aside. */
  readonly pins = new Map<Room, Seat[]>();
  app: App | null = null;
  reservation: Reservation | null = null;
  /** Where it waits, while it wants a start. */
  lane: Lane | null = null;
  /** Since when it has waited there without a break. */
  queuedAtMs: number;
  /** When its latest timer is due. */
  alarmAtMs = Number.POSITIVE_INFINITY;
  private knownQuotas: Quota[] | null = null;
  private knownIndices: IndexMap | null = null;

  constructor(
    readonly record: JobRecord,
    readonly tasks: TaskTable,
    readonly queue: Queue,
  ) {
    this.demand = demandOf(record.definition);
    this.queuedAtMs = record.waitingSinceMs;
  }

  get indices(): IndexMap {
    this.knownIndices ??= new IndexMap(this.record.definition.indices);
    return this.knownIndices;
  }

  /** The quotas that its work counts against, unless it is bound to a reservation. */
  get quotas(): Quota[] {
    this.knownQuotas ??= this.queue.quotasFor(this.record, this.demand.preemptible);
    return this.knownQuotas;
  }

  forgetQuotas(): void {
    this.knownQuotas = null;
  }

  /** For caps on applications, a job outside any is an application of its own. */
  get application(): App | Job {
    return this.app ?? this;
  }

  /** How many times its demand could be met now. */
  startsWanted(nowMs: number): number {
    const { cancelled, suspended, waitsFor, definition, service } = this.record;
    if (cancelled || suspended || waitsFor.length > 0 || (definition.startAtMs ?? 0) > nowMs) return 0;
    if (service) return startableSlots(this, service, nowMs).length;
    const { pending } = this.tasks.counts;
    if (definition.gang) return pending === definition.taskCount ? 1 : 0;
    return Math.min(pending, (definition.maxParallel ?? Number.POSITIVE_INFINITY) - this.attempts.size);
  }
}

export interface Attempt {
  readonly record: AttemptRecord;
  readonly job: Job;
  readonly node: Node;
  /** What it was placed for. */
  readonly demand: Demand;
  /** Whose share it counts towards: nobody's, if it was loaded after its reservation had ended. */
  readonly submitter: Submitter | null;
}
