import type { AttemptId } from "../../src/model/base/ids.ts";
import type { UserRecord } from "../../src/model/records/user.ts";
import type { Process } from "../engine/machine.ts";
import type { NodePlan, Plan } from "../engine/plan.ts";
import type { Random } from "../engine/random.ts";
import { Simulation } from "../engine/simulation.ts";
import type { KubeObserver } from "../kube/api.ts";
import { BridgeMachine } from "../kube/bridge.ts";
import { Kubernetes } from "../kube/kubernetes.ts";
import { Node, type NodeObserver } from "../nodes/node.ts";
import type { Task } from "../nodes/task.ts";
import { Client, type ClientObserver } from "../servers/client.ts";
import { Cloud, type CloudObserver } from "../servers/cloud.ts";
import { Server, type ServerObserver } from "../servers/server.ts";
import { BlobStore } from "../store/blobs.ts";
import { Database, type StoreObserver } from "../store/database.ts";
import type { Tables } from "../store/tables.ts";

export const ADMIN = "admin";
export const GROUPS_OF: Record<string, string[]> = { ann: ["lab"], bob: ["lab", "ops"], cy: ["ops"], di: [] };

export function userRecord(name: string, groups: string[]): UserRecord {
  const allowance = name === "ann" ? { nodes: 2, nodeTimeMs: 30_000 } : null;
  return { name, admin: name === ADMIN, groups, unixUser: null, tokenHash: name, allowance };
}

/** A check is told what happens in every part of the world, and keeps its own accounts. It never looks inside the core. */
export interface Check
  extends StoreObserver,
    ServerObserver,
    ClientObserver,
    CloudObserver,
    NodeObserver,
    KubeObserver {
  /** A server sent a request to a replica (1), or that request ended (-1). */
  proxied?(server: Process, attempt: AttemptId, change: 1 | -1): void;
  /** Asked once all work has ended, until it has no answer: what has yet to come right. */
  outstanding?(): string | undefined;
}

/** A whole cluster in one process: its store, servers, nodes and clients. Each part declares what it needs of this. */
export class World extends Simulation<Check> {
  readonly database: Database = new Database(this);
  readonly tables: Tables = this.database.tables;
  readonly blobStore: BlobStore = new BlobStore(this);
  readonly cloud: Cloud = new Cloud(this);
  readonly servers: Server[];
  readonly nodes = new Map<string, Node>();
  /** Every task that has really started, on any node. */
  readonly startedTasks = new Map<AttemptId, Task>();
  readonly kubernetes: Kubernetes | undefined;
  readonly bridge: BridgeMachine | undefined;
  /** How far clocks have been set forward for good, in large jumps. */
  lastingJumpsMs = 0;
  callsOpen = 0;
  private readonly clients = new Map<string, Client>();

  constructor(plan: Plan, random: Random) {
    super(plan, random);
    this.observers.push({ started: (task) => this.startedTasks.set(task.order.attempt, task) });
    for (const [name, groups] of Object.entries({ [ADMIN]: [], ...GROUPS_OF }))
      this.tables.users.set(name, userRecord(name, groups));
    this.servers = Array.from({ length: plan.servers }, (_, at) => new Server(this, `s${at + 1}`));
    for (const node of plan.nodes) this.join(node);
    this.kubernetes = plan.kubeNodes && new Kubernetes(this, plan.kubeNodes);
    this.bridge = this.kubernetes && new BridgeMachine(this, this.kubernetes);
  }

  /** The server that decides, of those that believe that they do. */
  get leader(): Server | undefined {
    return this.servers.find((server) => server.process === this.database.leaseholder && server.loop);
  }

  /** Sets the clocks of the servers and of the database forward. */
  jumpForGood(byMs: number): void {
    this.lastingJumpsMs += byMs;
    this.database.skewMs += byMs;
    for (const { machine } of this.servers) machine.skewMs += byMs;
  }

  server(name: string): Server {
    return this.servers.find((server) => server.name === name) as Server;
  }

  isKubeNode(name: string): boolean {
    return this.plan.kubeNodes?.some((node) => node.name === name) ?? false;
  }

  join(plan: NodePlan): void {
    this.nodes.set(plan.name, new Node(this, plan));
  }

  /** A user's client. It tries the servers in turn, beginning with the one in place `first`. */
  client(user: string, first = this.clients.size): Client {
    const known = this.clients.get(user);
    if (known) return known;
    const names = this.servers.map(({ name }) => name);
    const client = new Client(this, user, [...names.splice(first % names.length), ...names]);
    this.clients.set(user, client);
    return client;
  }
}
