import type { UserRecord } from "../../src/model/records/user.ts";
import type { Commit } from "../../src/store/store.ts";
import { allChecks } from "../checks/all.ts";
import { Agenda } from "../engine/clock.ts";
import type { Program } from "../engine/machine.ts";
import type { Hazards, NodePlan, Plan } from "../engine/plan.ts";
import type { Random } from "../engine/random.ts";
import type { Counts, Situation } from "../engine/situations.ts";
import { type Happening, Timeline } from "../engine/timeline.ts";
import { Kubernetes } from "../kube/kubernetes.ts";
import { Node } from "../nodes/node.ts";
import { Client } from "../servers/client.ts";
import { Cloud } from "../servers/cloud.ts";
import { Server } from "../servers/server.ts";
import { BlobStore } from "../store/blobs.ts";
import { Database } from "../store/database.ts";
import type { Tables } from "../store/tables.ts";
import { type Check, type Claim, decisionOf } from "./check.ts";

export const ADMIN = "admin";
export const GROUPS_OF: Record<string, string[]> = { ann: ["lab"], bob: ["lab", "ops"], cy: ["ops"], di: [] };

/** More steps than this in one millisecond mean that something spins. */
const MOST_STEPS_AT_ONCE = 50_000;

export class Violation extends Error {
  constructor(
    readonly claim: Claim,
    message: string,
  ) {
    super(message);
  }
}

export function userRecord(name: string, groups: string[]): UserRecord {
  const allowance = name === "ann" ? { nodes: 2, nodeTimeMs: 30_000 } : null;
  return { name, admin: name === ADMIN, groups, unixUser: null, tokenHash: name, allowance };
}

/** Asked for from within a promise's callback, a tick comes only once no such callback is left. */
function promisesSettled(): Promise<void> {
  return new Promise((resolve) => process.nextTick(resolve));
}

/** A whole cluster in one process: servers, nodes, clients and their store, with the checks looking on. */
export class World {
  readonly agenda = new Agenda();
  readonly timeline = new Timeline();
  readonly counts: Counts = {};
  readonly database = new Database(this);
  readonly tables: Tables = this.database.tables;
  readonly blobStore = new BlobStore(this);
  readonly cloud = new Cloud(this);
  readonly checks: Check[];
  readonly servers: Server[];
  readonly nodes = new Map<string, Node>();
  readonly kubernetes: Kubernetes | undefined;
  hazards: Hazards;
  /** People ask for things and faults strike until then. It may be brought forward. */
  faultsEndAtMs = 0;
  /** The gaps between faults and other rare deeds are multiplied by this, so that a short run has its share. */
  rarity = 1;
  /** Until then a server, the store or a clock was out of order. */
  disturbedUntilMs = 0;
  /** The same for any node. */
  nodesDisturbedUntilMs = 0;
  /** Time that a scenario has skipped, as if every machine had slept through it. */
  skippedMs = 0;
  /** How far clocks have been set forward for good, in large jumps. */
  lastingJumpsMs = 0;
  /** The requests and the messages of agents and of the bridge that have reached a leader, apart from heartbeats. */
  inputs = 0;
  heartbeats = 0;
  callsOpen = 0;
  private readonly clients = new Map<string, Client>();
  private violation: Violation | undefined;

  constructor(
    readonly plan: Plan,
    readonly random: Random,
  ) {
    this.hazards = plan.hazards;
    for (const [name, groups] of Object.entries({ [ADMIN]: [], ...GROUPS_OF }))
      this.tables.users.set(name, userRecord(name, groups));
    this.checks = allChecks(this);
    this.servers = Array.from({ length: plan.servers }, (_, at) => new Server(this, `s${at + 1}`));
    for (const node of plan.nodes) this.join(node);
    this.kubernetes = plan.kubeNodes && new Kubernetes(this, plan.kubeNodes);
  }

  /** The server that decides, of those that believe that they do. */
  get leader(): Server | undefined {
    return this.servers.find((server) => server.program === this.database.leaseholder && server.loop);
  }

  get trueTimeMs(): number {
    return this.plan.beginningMs + this.skippedMs + this.agenda.nowMs;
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

  latencyMs(): number {
    return this.plan.latencyMs && this.random.int(0, this.plan.latencyMs);
  }

  note(who: string, what: Happening): void {
    this.timeline.add(this.agenda.nowMs, who, what);
  }

  count(situation: Situation): void {
    this.counts[situation] = (this.counts[situation] ?? 0) + 1;
  }

  disturb(forMs: number, fault: string): void {
    this.disturbedUntilMs = Math.max(this.disturbedUntilMs, this.agenda.nowMs + forMs);
    this.note("fault", fault);
  }

  /** Ends the run after this step. It does not throw, since the product's code might catch that. */
  fail(claim: Claim, message: string): void {
    this.violation ??= new Violation(claim, message);
  }

  /** Writes a commit that the store has accepted, and shows it to the checks. */
  record(server: Program, epoch: number, commit: Commit): void {
    const decision = decisionOf(this.tables, server, epoch, commit);
    this.tables.write(commit);
    this.note(server.machine.name, commit);
    for (const check of this.checks) check.committed?.(decision);
  }

  /** Takes steps for so long, or until `done`, and says whether that came true. Throws the first violation. */
  async run(forMs: number, done: () => boolean = () => false): Promise<boolean> {
    const { agenda } = this;
    const untilMs = agenda.nowMs + forMs;
    await promisesSettled();
    for (let stepsAtOnce = 0; ; stepsAtOnce++) {
      if (stepsAtOnce > MOST_STEPS_AT_ONCE) this.fail("P3", "something spins, and time no longer passes");
      if (this.violation) throw this.violation;
      if (done()) return true;
      const beforeMs = agenda.nowMs;
      const step = agenda.next(untilMs);
      if (!step) return false;
      if (agenda.nowMs > beforeMs) stepsAtOnce = 0;
      step.action?.();
      if (step.runner?.awaits) await promisesSettled();
    }
  }

  /** Runs until something that must happen has. */
  async until(what: string, done: () => boolean, withinMs = 60_000, claim: Claim = "P3"): Promise<void> {
    if (!(await this.run(withinMs, done))) throw new Violation(claim, `not true after ${withinMs} ms: ${what}`);
  }
}
