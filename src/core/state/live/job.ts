import { IndexMap } from "../../../model/base/ranges.ts";
import type { Program } from "../../../model/job/program.ts";
import type { AccessClass } from "../../../model/node/access.ts";
import type { AttemptRecord } from "../../../model/records/attempt.ts";
import type { JobRecord, Room } from "../../../model/records/job.ts";
import type { BallotRecord } from "../../../model/records/quorum.ts";
import type { Pod } from "../../kinds/pod/pod.ts";
import { startableSlots } from "../../kinds/service/replicas.ts";
import { Poll } from "../../kinds/verified/quorums.ts";
import type { Step, Workflow } from "../../kinds/workflow/workflow.ts";
import type { App } from "../../lifecycle/apps.ts";
import type { Lane, Submitter } from "./backlog.ts";
import { type Demand, demandOf, type Seat } from "./demand.ts";
import type { Node } from "./node.ts";
import type { Queue } from "./queue.ts";
import type { Quota } from "./quota.ts";
import type { Reservation } from "./reservation.ts";
import type { TaskTable } from "./task-table.ts";

/** A live job: its record, and the links that are worked out again when it is loaded. */
export class Job {
  /** It changes with its definition, and for a service from one version to another. */
  demand: Demand;
  /** Its owner's, as it is in the demand. */
  access: AccessClass | undefined;
  /** Those that have capacity booked. */
  readonly attempts = new Set<Attempt>();
  /** What each of the record's rooms has set aside. */
  readonly pins = new Map<Room, Seat[]>();
  readonly poll: Poll | null;
  /** What a workflow or a schedule runs, and the step whose try this job is. */
  program: Program | null = null;
  workflow: Workflow | null = null;
  step: Step | null = null;
  pod: Pod | null = null;
  app: App | null = null;
  reservation: Reservation | null = null;
  /** Where it waits, while it wants a start. */
  lane: Lane | null = null;
  /** Since when it has waited there without a break. */
  queuedAtMs: number;
  /** What it counts for in its owner's limit on memory. */
  bytes = 0;
  /** It is on the agenda. */
  woken = false;
  /** It has yet to be suspended or resumed along with its workflow or its owner, as this person asked. */
  behind: { by: string | null } | null = null;
  /** When its latest timer is due. */
  alarmAtMs = Number.POSITIVE_INFINITY;
  private knownUploading: Set<Attempt> | null = null;
  private knownRuns: Set<Job> | null = null;
  private knownQuotas: Quota[] | null = null;
  private knownIndices: IndexMap | null = null;

  constructor(
    readonly record: JobRecord,
    readonly tasks: TaskTable,
    public queue: Queue,
    ballots: readonly BallotRecord[] = [],
  ) {
    const { verify } = record.definition;
    this.poll = verify ? new Poll(verify, tasks, ballots) : null;
    this.demand = demandOf(record.definition);
    this.queuedAtMs = record.waitingSinceMs;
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

  /** Its attempts that have not ended, of either kind. */
  get live(): Iterable<Attempt> {
    return this.knownUploading?.size ? [...this.attempts, ...this.knownUploading] : this.attempts;
  }

  get liveCount(): number {
    return this.attempts.size + (this.knownUploading?.size ?? 0);
  }

  /** It has an attempt, or room that is being made for one. Otherwise it only waits. */
  get holdsCapacity(): boolean {
    return this.liveCount + this.record.rooms.length > 0;
  }

  /** The live jobs that it has made, as a workflow or a schedule. */
  get runs(): Set<Job> {
    this.knownRuns ??= new Set();
    return this.knownRuns;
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

  /** A step is as old as its workflow. */
  get seniority(): number {
    return this.record.step?.workflow ?? this.record.id;
  }

  /** Equal for jobs that the same nodes would take or refuse. A job that wants only further copies is like no other. */
  get fitKey(): string {
    if (this.pod) return `${this.demand.key} ${this.pod.key}`;
    return this.poll?.fresh === 0 ? `${this.demand.key} job ${this.record.id}` : this.demand.key;
  }

  /** What keeps its pod from the others on a node of Kubernetes. */
  clashOn(node: Node): string | undefined {
    const presence = this.record.kind === "pod" ? this.pod?.facts?.presence : node.record.info.kube?.jobPresence;
    return presence ? node.neighbours?.objection(node, presence) : undefined;
  }

  /** Whether it has a task that this node has not had a copy of, and that could live with what is there. */
  accepts(node: Node): boolean {
    return this.poll ? this.poll.accepts(node.name) : !node.neighbours || !this.clashOn(node);
  }

  /** Too many of its tasks have failed, so the rest count as cancelled unless those are retried. */
  get halted(): boolean {
    return this.tasks.counts.failed >= (this.record.definition.maxFailures ?? Number.POSITIVE_INFINITY);
  }

  mayStart(nowMs: number): boolean {
    const { cancelled, suspended, waitsFor, definition } = this.record;
    if (this.halted || this.behind || this.pod?.withheld || this.step?.stop) return false;
    return !cancelled && !suspended && waitsFor.length === 0 && (definition.startAtMs ?? 0) <= nowMs;
  }

  /** How many times its demand could be met now. */
  startsWanted(nowMs: number): number {
    const { definition, service, holder } = this.record;
    if (!this.mayStart(nowMs)) return 0;
    if (service) return startableSlots(this, service, nowMs).length;
    const pending = this.poll?.startsWanted ?? this.tasks.counts.pending;
    if (definition.gang || holder) return pending === definition.taskCount ? 1 : 0;
    return Math.min(pending, (definition.maxParallel ?? Number.POSITIVE_INFINITY) - this.liveCount);
  }
}

export interface Attempt {
  readonly record: AttemptRecord;
  readonly job: Job;
  readonly node: Node;
  /** What it was placed for, with any change to its time limit since. */
  demand: Demand;
  /** Whose share it counts towards: nobody's, if it was loaded after its reservation had ended. */
  readonly submitter: Submitter | null;
}

export function scheduleKey({ user, name }: { user: string; name: string }): string {
  return `${user} ${name}`;
}
