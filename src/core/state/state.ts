import { FUEL_PER_MS, PRICES } from "../../model/base/fuel.ts";
import type { Hash } from "../../model/base/ids.ts";
import { assert, type Result } from "../../model/base/refusal.ts";
import type { FleetRecord } from "../../model/fleet/records.ts";
import type { JobKind } from "../../model/job/submission.ts";
import type { AccessClass } from "../../model/node/access.ts";
import type { SubmitterRecord } from "../../model/queue/records.ts";
import type { EventBody } from "../../model/records/events.ts";
import type { Counters } from "../../model/records/stored-state.ts";
import type { SecretRecord, UserRecord } from "../../model/records/user.ts";
import type { TemplateRecord } from "../../model/records/workflow.ts";
import type { Past, Reply, Request, RequestType } from "../../model/wire/requests.ts";
import { Agenda } from "./agenda.ts";
import { Attempts, RetainedAttempts } from "./attempts.ts";
import { NodeIndex } from "./indexes/node-index.ts";
import { QueueTree } from "./indexes/queue-tree.ts";
import { type App, appKey, type Job } from "./live/job.ts";
import type { KindModule } from "./live/kind.ts";
import type { Node } from "./live/node.ts";
import type { Reservation } from "./live/reservation.ts";
import { type CoreOrder, Outbox } from "./outbox.ts";
import { Table, Unsaved } from "./table.ts";
import { Credentials, Jobs, Nodes, ownedKey, Users } from "./tables.ts";
import { Timers } from "./timers.ts";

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

/** See `batchIsSmall`. */
const SMALL_BATCH_MS = 2;

/** Everything that is live, apart from what each kind of job keeps for itself. The layers above are functions over it. */
export class State {
  readonly outbox = new Outbox();
  readonly users = new Users(this.outbox);
  readonly credentials = new Credentials(this.outbox);
  readonly secrets = new Table<string, SecretRecord>(this.outbox, ownedKey);
  readonly templates = new Table<string, TemplateRecord>(this.outbox, ownedKey);
  readonly fleets = new Table<string, FleetRecord>(this.outbox, ({ name }) => name);
  readonly nodes = new Nodes(this.outbox);
  readonly index = new NodeIndex();
  readonly queues = new QueueTree();
  readonly submitters = new Unsaved<SubmitterRecord>(this.outbox);
  readonly reservations = new Table<string, Reservation>(
    this.outbox,
    ({ name }) => name,
    ({ record }) => record,
  );
  readonly apps = new Table<string, App>(
    this.outbox,
    ({ record }) => appKey(record),
    ({ record }) => record,
  );
  readonly jobs = new Jobs(this.outbox);
  readonly attempts = new Attempts(this.outbox);
  readonly retained = new RetainedAttempts();
  readonly timers = new Timers();
  readonly agenda: Agenda;
  /** The cluster wires them in. */
  kinds: { [Kind in JobKind]?: KindModule<Kind> } = {};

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
    this.agenda = new Agenda(settings.fuelPerMs);
  }

  get nowMs(): number {
    return this.counters.nowMs;
  }

  /** Whether the batch has changed so few jobs that what follows for further ones need not wait for the agenda. */
  get batchIsSmall(): boolean {
    return this.jobs.unsaved.size * PRICES.record < SMALL_BATCH_MS * (this.settings.fuelPerMs ?? FUEL_PER_MS);
  }

  kindOf({ kind }: { kind: JobKind }): KindModule {
    const module = this.kinds[kind];
    assert(module, `the kind ${kind} is wired in`);
    return module as KindModule;
  }

  isLive(job: Job): boolean {
    return this.jobs.get(job.record.id) === job;
  }

  /**
   * Nodes see a submitter only as an access class, which is part of each demand. Most users have none, so their equal
   * demands still share one entry in every index.
   */
  accessOf(user: string): AccessClass | undefined {
    if (this.users.get(user)?.admin) return "administrator";
    return this.nodes.namedUsers.has(user) ? `user ${user}` : undefined;
  }

  /** A number that no timer of this state has yet. */
  nextGeneration(): number {
    return ++this.generations;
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

/** A handler either refuses and has changed nothing, or has made its whole change. */
export type Handler<Type extends RequestType> = (
  state: State,
  caller: UserRecord,
  request: Request<Type>,
  past: Past,
) => Result<Reply<Type>>;
