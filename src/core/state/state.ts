import type { RevokedNode, TokenSeeds } from "../../model/base/credentials.ts";
import { FUEL_PER_MS, PRICES } from "../../model/base/fuel.ts";
import type { AttemptId, ConnectionId, Hash, JobId } from "../../model/base/ids.ts";
import type { FleetRecord } from "../../model/fleet/records.ts";
import type { EventBody } from "../../model/records/events.ts";
import type { Counters } from "../../model/records/stored-state.ts";
import type { SecretRecord, UserRecord } from "../../model/records/user.ts";
import type { TemplateRecord } from "../../model/records/workflow.ts";
import { FairQueue } from "../collections/fair-queue.ts";
import { Heap } from "../collections/heap.ts";
import { Kube } from "../kinds/pod/pod.ts";
import type { Latch, Step } from "../kinds/workflow/workflow.ts";
import type { App } from "../lifecycle/apps.ts";
import type { Retained } from "../lifecycle/retained.ts";
import { Depth } from "../scheduling/search-depth.ts";
import { Dependencies } from "./indexes/dependencies.ts";
import { NodeIndex } from "./indexes/node-index.ts";
import { QueueTree } from "./indexes/queue-tree.ts";
import type { Attempt, Job } from "./live/job.ts";
import type { Node } from "./live/node.ts";
import type { Reservation } from "./live/reservation.ts";
import { type CoreOrder, Outbox } from "./outbox.ts";
import { Throttle } from "./throttle.ts";

export interface Settings {
  epoch: number;
  nodeTimeoutMs: number;
  appLingerMs: number;
  maxLiveJobsPerUser: number;
  /** Nodes that cannot keep users apart are opened to everyone as they join. */
  openNodes?: boolean;
  /** The simulator lowers it, so that its small workloads are throttled too. */
  fuelPerMs?: number;
  /** SHA-256, and a secret random number for this epoch. */
  hash(text: string): Hash;
  entropy: string;
}

/** A timer is never cancelled. It names its subject, and does nothing if that has moved on. */
export type Timer = { atMs: number } & (
  | { kind: "job"; job: JobId }
  | { kind: "step"; job: JobId; step: number }
  | { kind: "node-silence"; node: string; generation: number }
  | { kind: "pod-rest"; uid: string; generation: number }
  | { kind: "app-linger"; app: string; generation: number }
  | { kind: "reservation"; name: string; generation: number }
);

/** See `batchHasRoom`. */
const SMALL_BATCH_MS = 2;

/** Everything that is live. The modules around this one are functions over it. */
export class State {
  readonly users = new Map<string, UserRecord>();
  readonly usersByToken = new Map<string, UserRecord>();
  readonly tokenSeeds: TokenSeeds = {};
  readonly revokedNodes = new Map<Hash, RevokedNode>();
  /** Every name whose user has been removed, also if it has been given out again. */
  readonly usedNames = new Set<string>();
  readonly secrets = new Map<string, SecretRecord>();
  readonly templates = new Map<string, TemplateRecord>();
  readonly fleets = new Map<string, FleetRecord>();
  readonly nodes = new Map<string, Node>();
  /** The users to whom some node or fleet has been opened by name. */
  namedOnNodes = new Set<string>();
  readonly connections = new Map<ConnectionId, Node>();
  readonly index = new NodeIndex();
  readonly queues = new QueueTree();
  readonly reservations = new Map<string, Reservation>();
  readonly apps = new Map<string, App>();
  readonly kube = new Kube();

  readonly jobs = new Map<JobId, Job>();
  readonly liveByUser = new Map<string, { jobs: number; bytes: number }>();
  readonly dependencies = new Dependencies();
  /** The services that have not been cancelled, by name. */
  readonly services = new Map<string, Job>();
  /** The same for schedules, by user and name. */
  readonly schedules = new Map<string, Job>();
  /** Services and workflows under which something has changed, to be settled before the batch ends. */
  readonly unsettled = new Set<Job>();
  readonly jobsWithRooms = new Set<Job>();

  /** See agenda.ts. */
  readonly agenda = new FairQueue<Step | Job>();
  readonly throttle: Throttle;
  readonly depth: Depth;

  /** By user: the limit on the runs of all their workflows, and roughly the memory that those workflows take. */
  readonly runLimiters = new Map<string, Latch>();
  readonly workflowBytes = new Map<string, number>();
  readonly mutexes = new Map<string, Latch>();
  /** Steps that wait for a mutex from within a step that has one. Only these can be part of a deadlock. */
  readonly mutexWaitersWithin = new Set<Step>();
  /** Applications that steps and schedules have work for, about which the store is to be asked before the next batch. */
  appsToRecall = new Map<string, { user: string; id: string }>();
  readonly awaitingPast = new Set<Step | Job>();

  readonly attempts = new Map<AttemptId, Attempt>();
  readonly preemptibleAttempts = new Set<Attempt>();
  /** Victims of preemption that have not gone yet. */
  readonly leaving = new Set<Attempt>();
  /** By attempt; and by job, where those of a step are under its workflow too. */
  readonly retained = new Map<AttemptId, Retained>();
  readonly retainedByJob = new Map<JobId, Set<Retained>>();
  /** Attempts that were cancelled while they waited for their uploads, and end with this batch. */
  readonly cancelledWaits = new Set<Attempt>();

  timers = new Heap<Timer>((a, b) => a.atMs - b.atMs);
  timersAfterSweep = 0;
  outbox = new Outbox();

  /** Something has changed that may let work start. */
  passDue = true;
  /** When time alone calls for a pass, as the last one found: a job may preempt, or a fleet grow or shrink. */
  nextPassAtMs = Number.POSITIVE_INFINITY;
  /** A reservation may have lost a node, or may now find one. */
  repairDue = true;
  readonly loadedAtMs: number;
  private generations = 0;

  constructor(
    readonly settings: Settings,
    readonly counters: Counters,
  ) {
    this.loadedAtMs = counters.nowMs;
    this.depth = new Depth(settings.fuelPerMs);
    this.throttle = new Throttle(settings.fuelPerMs);
  }

  get nowMs(): number {
    return this.counters.nowMs;
  }

  /** Whether the batch has changed so few jobs that what follows for further ones need not wait for the agenda. */
  get batchHasRoom(): boolean {
    return this.outbox.jobs.size * PRICES.record < SMALL_BATCH_MS * (this.settings.fuelPerMs ?? FUEL_PER_MS);
  }

  isLive(job: Job): boolean {
    return this.jobs.get(job.record.id) === job;
  }

  /** A number that no timer of this state has yet. */
  nextGeneration(): number {
    return ++this.generations;
  }

  /** The user has asked for something, so others' work is to leave room for theirs. */
  notice(user: string): void {
    this.throttle.notice(user, this.nowMs);
    this.depth.notice(user, this.nowMs);
  }

  /** Puts a job on the agenda. That is always harmless. */
  wakeJob(job: Job): void {
    if (!job.woken) this.agenda.push(job.record.user, job);
    job.woken = true;
  }

  /** The same, but ahead of their owners' other work, which may be slow. */
  wakeFirst(jobs: readonly Job[]): void {
    for (const job of jobs.toReversed()) {
      if (!job.woken) this.agenda.unshift(job.record.user, job);
      job.woken = true;
    }
  }

  nextSeq(): number {
    return ++this.counters.lastSeq;
  }

  emit(body: EventBody): void {
    this.outbox.events.push(
      Object.assign({}, body, { seq: this.nextSeq(), atMs: this.nowMs, epoch: this.settings.epoch }),
    );
  }

  /** A node that is not connected misses nothing: it is told the difference when it next says hello. */
  order(node: Node, order: CoreOrder): void {
    if (node.session) this.outbox.deliveryTo(node.session.connection).orders.push(order);
  }
}
