import type { CredentialRecord } from "../../model/base/credentials.ts";
import { burn, PRICES } from "../../model/base/fuel.ts";
import type { ConnectionId, Hash, JobId } from "../../model/base/ids.ts";
import type { FleetRecord } from "../../model/fleet/records.ts";
import type { NodeRecord } from "../../model/node/node.ts";
import type { QueuesRecord, StandingRecord } from "../../model/queue/records.ts";
import type { AppRecord } from "../../model/records/app.ts";
import type { AttemptRecord } from "../../model/records/attempt.ts";
import type { ClusterEvent } from "../../model/records/events.ts";
import type { BallotRecord } from "../../model/records/quorum.ts";
import type { Belongings, Changes, Counters } from "../../model/records/stored-state.ts";
import type { SecretRecord, UserRecord } from "../../model/records/user.ts";
import type { StepRecord, TemplateRecord } from "../../model/records/workflow.ts";
import type { ReservationRecord } from "../../model/reservation/record.ts";
import type { PodOrder } from "../../model/wire/kube-protocol.ts";
import type { Order, StartOrder } from "../../model/wire/protocol.ts";
import type { Job } from "./live/job.ts";

/** A start as the core knows it: the agent's session looks up the item, opens the secrets, and sends the payload. */
export type Start = { type: "start"; items: Hash | null; sealed: Record<string, string | null> } & Omit<
  StartOrder,
  "item" | "secrets"
>;

export type CoreOrder = Start | PodOrder | Extract<Order, { type: "stop" | "stopBy" | "limit" | "upload" | "forget" }>;

/** What one connection is to be told once the batch is committed, in the order of these fields. */
export interface Delivery {
  accepted: boolean;
  orders: CoreOrder[];
  refusal: { message: string; final: boolean; dismissed?: boolean } | null;
}

function present<T>(records: Map<string, T | null>): T[] {
  return [...records.values()].filter((record) => record !== null);
}

function removed(records: Map<string, unknown>): string[] {
  return [...records].filter(([, record]) => record === null).map(([name]) => name);
}

function ownerAndName(key: string): { user: string; name: string } {
  return { user: key.slice(0, key.indexOf(" ")), name: key.slice(key.indexOf(" ") + 1) };
}

/** All that a batch wants stored and sent. Null stands for a record that was removed. */
export class Outbox {
  queues: QueuesRecord | null = null;
  readonly users = new Map<string, UserRecord | null>();
  /** Each comes with an event. */
  readonly credentials = new Map<string, CredentialRecord>();
  readonly secrets = new Map<string, SecretRecord | null>();
  readonly templates = new Map<string, TemplateRecord | null>();
  readonly fleets = new Map<string, FleetRecord | null>();
  readonly nodes = new Map<string, NodeRecord | null>();
  readonly standings = new Set<StandingRecord>();
  readonly apps = new Set<AppRecord>();
  readonly reservations = new Set<ReservationRecord>();
  /** A job that ends stays here, where the rest of its batch can still find it. */
  readonly jobs = new Map<JobId, Job>();
  readonly steps = new Set<StepRecord>();
  readonly ballots = new Map<string, BallotRecord>();
  readonly belongings: Belongings[] = [];
  readonly attempts = new Set<AttemptRecord>();
  readonly amended = new Set<AttemptRecord>();
  readonly events: ClusterEvent[] = [];
  readonly deliveries = new Map<ConnectionId, Delivery>();

  deliveryTo(connection: ConnectionId): Delivery {
    let delivery = this.deliveries.get(connection);
    if (!delivery) {
      delivery = { accepted: false, orders: [], refusal: null };
      this.deliveries.set(connection, delivery);
    }
    return delivery;
  }

  /** Runs `work`, and burns the fuel for storing what it adds here. */
  priced<T>(work: () => T): T {
    const before = this.size;
    const result = work();
    burn((this.size - before) * PRICES.record);
    return result;
  }

  /** Counts the records of which one request can change many. */
  private get size(): number {
    return this.events.length + this.jobs.size + this.steps.size + this.attempts.size + this.ballots.size;
  }

  /** Whether there is anything to store. */
  get changed(): boolean {
    const { users, secrets, fleets, nodes, standings, apps, reservations, jobs, steps, attempts, amended } = this;
    const records = [users, secrets, fleets, nodes, standings, apps, reservations, jobs, steps, attempts, amended];
    return this.queues !== null || this.events.length > 0 || records.some(({ size }) => size > 0);
  }

  /** The records are the live ones: they hold still until the next batch. */
  changes(counters: Counters): Changes {
    const { users, secrets, fleets, nodes, standings, apps, reservations, jobs, attempts, events, queues } = this;
    return {
      counters,
      queues,
      users: present(users),
      removedUsers: removed(users),
      credentials: [...this.credentials.values()],
      secrets: present(secrets),
      removedSecrets: removed(secrets).map(ownerAndName),
      templates: present(this.templates),
      removedTemplates: removed(this.templates)
        .map(ownerAndName)
        .map(({ user, name }) => ({ user: user || null, name })),
      fleets: present(fleets),
      removedFleets: removed(fleets),
      nodes: present(nodes),
      removedNodes: removed(nodes),
      standings: [...standings],
      apps: [...apps],
      reservations: [...reservations],
      jobs: [...jobs.values()].map((job) => job.record),
      taskPages: [...jobs.values()].flatMap((job) => job.tasks.takeChangedPages(job.record.id)),
      steps: [...this.steps],
      ballots: [...this.ballots.values()],
      belongings: this.belongings,
      attempts: [...attempts],
      amended: [...this.amended].filter((record) => !attempts.has(record)),
      events,
    };
  }
}
