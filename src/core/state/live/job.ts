import type { JobId } from "../../../model/base/ids.ts";
import { IndexMap } from "../../../model/base/ranges.ts";
import type { JobPolicy } from "../../../model/job/policy.ts";
import type { JobKind } from "../../../model/job/submission.ts";
import type { AccessClass } from "../../../model/node/access.ts";
import type { AppRecord } from "../../../model/records/app.ts";
import type { JobRecord, Nomination } from "../../../model/records/job.ts";
import type { Placement } from "./allocation.ts";
import type { Attempt } from "./attempt.ts";
import type { EquivalenceClass } from "./backlog.ts";
import type { Controller, Parent } from "./controller.ts";
import { type Demand, demandOf } from "./demand.ts";
import type { KindModule, StoredParts, Traits } from "./kind.ts";
import type { Node } from "./node.ts";
import type { Queue } from "./queue.ts";
import type { Quota } from "./quota.ts";
import type { Reservation } from "./reservation.ts";
import type { TaskTable } from "./task-table.ts";

/** A live job: its record, and the links that are worked out again when it is loaded. */
export class Job<Stored extends JobRecord = JobRecord> {
  readonly traits: Traits;
  readonly controller: Controller;
  /** What its next start takes. */
  demand: Demand;
  /** Its owner's, as it is in the demand. */
  access: AccessClass | undefined;
  /** Those that have capacity booked. */
  readonly attempts = new Set<Attempt>();
  /** What each of the record's nominations has set aside. */
  readonly nominations = new Map<Nomination, Placement[]>();
  /** Set if the job that made it was live when it became so. */
  parent: Parent | null = null;
  app: App | null = null;
  reservation: Reservation | null = null;
  /** Where it waits, while it wants a start. */
  jobClass: EquivalenceClass | null = null;
  /** Since when it has waited there without a break. */
  queuedAtMs: number;
  /** What it counts for in its owner's limit on memory. */
  bytes = 0;
  /** It is on the agenda. */
  woken = false;
  /** It has yet to be suspended or resumed along with its parent or its owner, as this person asked. */
  behind: { by: string | null } | null = null;
  /** When its latest timer is due. */
  alarmAtMs = Number.POSITIVE_INFINITY;
  private knownUploading: Set<Attempt> | null = null;
  private knownChildren: Set<Job> | null = null;
  private knownQuotas: Quota[] | null = null;
  private knownIndices: IndexMap | null = null;

  constructor(
    readonly record: Stored,
    readonly tasks: TaskTable,
    public queue: Queue,
    kind: Pick<KindModule, "traits" | "control">,
    parts: StoredParts = {},
  ) {
    this.traits = kind.traits;
    this.demand = demandOf(record.definition);
    this.queuedAtMs = record.waitingSinceMs;
    this.controller = kind.control(this, parts);
  }

  get policy(): JobPolicy {
    return this.record.definition.policy;
  }

  get indices(): IndexMap {
    this.knownIndices ??= new IndexMap(this.record.definition.indices);
    return this.knownIndices;
  }

  /** The attempts that have given back their capacity, and wait for their results to be uploaded. */
  get uploading(): Set<Attempt> {
    this.knownUploading ??= new Set();
    return this.knownUploading;
  }

  /** Its attempts that have not ended, whether they run or upload. */
  get live(): Iterable<Attempt> {
    return this.knownUploading?.size ? [...this.attempts, ...this.knownUploading] : this.attempts;
  }

  get liveCount(): number {
    return this.attempts.size + (this.knownUploading?.size ?? 0);
  }

  /** It has an attempt or a nomination. Otherwise it only waits. */
  get holdsCapacity(): boolean {
    return this.liveCount + this.record.nominations.length > 0;
  }

  /** The live jobs that it has made. */
  get children(): Set<Job> {
    this.knownChildren ??= new Set();
    return this.knownChildren;
  }

  /** The job of which it is a step. */
  get partOf(): Job | undefined {
    return this.record.step && this.parent?.job;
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
  get application(): object {
    return this.app ?? this;
  }

  /** A step is as old as its parent. */
  get seniority(): number {
    return this.record.step ? (this.record.parent as JobId) : this.record.id;
  }

  /** Equal for jobs that the same nodes would take or refuse. */
  get fitKey(): string {
    const own = this.controller.fitKey;
    return own === undefined ? this.demand.key : `${this.demand.key} ${own}`;
  }

  accepts(node: Node): boolean {
    return !this.controller.objection(node);
  }

  /** Too many of its tasks have failed, so the rest count as cancelled unless those are retried. */
  get halted(): boolean {
    return this.tasks.counts.failed >= (this.policy.maxFailures ?? Number.POSITIVE_INFINITY);
  }

  mayStart(nowMs: number): boolean {
    const { cancelled, suspended, waitsFor, definition } = this.record;
    if (this.halted || this.behind || this.controller.withheld || this.parent?.withholds) return false;
    return !cancelled && !suspended && waitsFor.length === 0 && (definition.startAtMs ?? 0) <= nowMs;
  }

  /** How many times its demand could be met now. */
  startsWanted(nowMs: number): number {
    if (!this.mayStart(nowMs)) return 0;
    const { startable } = this.controller;
    if (this.traits.together) return startable === this.record.definition.taskCount ? 1 : 0;
    return Math.min(startable, (this.policy.maxParallel ?? Number.POSITIVE_INFINITY) - this.liveCount);
  }
}

/** The live generation of one user's application id. */
export interface App {
  readonly record: AppRecord;
  /** Its live jobs. */
  jobs: number;
}

/** The user is part of the key, so that one person's id cannot capture another's jobs. No user name has a space. */
export function appKey({ user, id }: { user: string; id: string }): string {
  return `${user} ${id}`;
}

export type JobOf<Kind extends JobKind> = Job<JobRecord<Kind>>;
