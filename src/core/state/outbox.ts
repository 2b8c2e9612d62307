import { burn, PRICES } from "../../model/base/fuel.ts";
import type { ConnectionId, Hash } from "../../model/base/ids.ts";
import type { ClusterEvent } from "../../model/records/events.ts";
import type { JobReferences } from "../../model/records/stored-state.ts";
import type { PodOrder } from "../../model/wire/kube-protocol.ts";
import type { Order, StartOrder } from "../../model/wire/protocol.ts";
import type { ConnectionRefusal } from "./live/node.ts";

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
  refusal: ConnectionRefusal | null;
}

/** What a batch has to tell. The records that it has changed wait in their tables, and are only counted here. */
export class Outbox {
  records = 0;
  events: ClusterEvent[] = [];
  jobReferences: JobReferences[] = [];
  deliveries = new Map<ConnectionId, Delivery>();

  /** How many things there are to store. */
  get size(): number {
    return this.records + this.events.length;
  }

  /** Has contents and blobs kept for as long as a job is. */
  keep(jobReferences: JobReferences): void {
    this.jobReferences.push(jobReferences);
  }

  deliveryTo(connection: ConnectionId): Delivery {
    let delivery = this.deliveries.get(connection);
    if (!delivery) {
      delivery = { accepted: false, orders: [], refusal: null };
      this.deliveries.set(connection, delivery);
    }
    return delivery;
  }

  /** Runs `work`, and burns the fuel for storing what it adds. */
  priced<T>(work: () => T): T {
    const before = this.size;
    const result = work();
    burn((this.size - before) * PRICES.record);
    return result;
  }

  clear(): void {
    this.records = 0;
    this.events = [];
    this.jobReferences = [];
    this.deliveries = new Map();
  }
}

/** What a task is told of where it and its peers listen. */
export type Addresses = Pick<Start, "gang" | "port">;

export const NO_ADDRESSES: Addresses = { gang: null, port: null };
