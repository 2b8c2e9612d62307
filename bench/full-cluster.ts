import { Random } from "../sim/engine/random.ts";
import { type Cluster, NO_PAST } from "../src/core/cluster.ts";
import { Heap } from "../src/core/collections/heap.ts";
import type { Start } from "../src/core/state/outbox.ts";
import type { AttemptId, ConnectionId, JobId } from "../src/model/base/ids.ts";
import { assert } from "../src/model/base/refusal.ts";
import type { Submission } from "../src/model/job/submission.ts";
import { toSubmission } from "../src/model/submission/split.ts";
import type { Request, RequestType } from "../src/model/wire/requests.ts";
import { ADMIN, bareCluster, SUCCESS } from "../src/replay/virtual-cluster.ts";
import { DAY_MS, FULL_SIZE, MINUTE_MS, nodeOf, queueOf, queuesFor, reservationOf, specOf, WINDOW } from "./load.ts";

export interface Tally {
  placements: number;
  passes: number;
  fruitless: number;
  /** Spent in the core on exits and on passes. */
  ms: number;
  /** The share of all CPUs that is booked. */
  use: number;
  waiting: number;
}

interface Wish {
  user: number;
  shape: Submission;
}

/**
 * The production core under a load that keeps its size: each job that starts is submitted again. At a `scale` of
 * 1 there are 5,000 nodes, 1,000 submitters, 100,000 waiting jobs of 1,000 shapes, and 100 reservations.
 */
export class FullCluster {
  private readonly core: Cluster = bareCluster();
  private readonly random = new Random(1);
  private readonly shapes: Submission[];
  private readonly shapeOf = new Map<JobId, Wish>();
  private readonly exits = new Heap<{ atMs: number; attempt: AttemptId; connection: ConnectionId }>(
    (a, b) => a.atMs - b.atMs,
  );
  private readonly owed: Wish[] = [];
  private readonly users: number;
  private tally = { placements: 0, passes: 0, fruitless: 0, ms: 0 };

  constructor(scale: number) {
    const nodes = FULL_SIZE.nodes * scale;
    this.users = FULL_SIZE.users * scale;
    this.shapes = Array.from(
      { length: FULL_SIZE.shapes * scale },
      (_, number) => toSubmission(specOf(number, this.random), () => "").submission,
    );
    for (let number = 1; number <= nodes; number++) {
      const greeting = { ...nodeOf(number), agent: "", launcher: "", started: [], exited: [] };
      this.core.handle({
        type: "hello",
        connection: number as ConnectionId,
        greeting: { ...greeting, proof: { token: "cluster" } },
      });
    }
    this.setUpPeople(nodes);
    this.reserve(FULL_SIZE.reservations * scale);
    for (let job = 0; job < FULL_SIZE.waiting * scale; job++) {
      this.submit({
        user: job % this.users,
        shape: this.shapes[this.random.int(0, this.shapes.length - 1)] as Submission,
      });
    }
    do {
      this.pass();
      for (const wish of this.owed.splice(0)) this.submit(wish);
    } while (this.core.wakeAtMs <= this.core.nowMs);
  }

  /** Each exit and each submission gets a pass of its own, which is the worst that batching can do. */
  run(forMs: number): Tally {
    const { core, exits } = this;
    const untilMs = core.nowMs + forMs;
    this.tally = { placements: 0, passes: 0, fruitless: 0, ms: 0 };
    for (let next = exits.top; next && next.atMs < untilMs; next = exits.top) {
      const { atMs, attempt, connection } = next;
      const isDue = atMs <= core.wakeAtMs;
      core.setTime(Math.min(atMs, core.wakeAtMs));
      if (isDue) exits.pop();
      const report = { started: [], exited: isDue ? [{ ...SUCCESS, attempt }] : [] };
      this.pass(() => core.handle({ type: "report", connection, report }));
      for (let wish = this.owed.pop(); wish; wish = this.owed.pop()) {
        this.submit(wish);
        this.pass();
      }
    }
    const [root] = core.queues();
    const cpus = core.nodes().reduce((total, { capacity }) => total + (capacity.cpus ?? 0), 0);
    return { ...this.tally, use: (root?.used.cpus ?? 0) / cpus, waiting: this.shapeOf.size };
  }

  private pass(input?: () => void): void {
    const beganMs = performance.now();
    input?.();
    this.core.decide(NO_PAST);
    const { deliveries } = this.core.drain();
    const { tally } = this;
    tally.ms += performance.now() - beganMs;
    const before = tally.placements;
    const lengths = new Map<JobId, number>();
    for (const [connection, { orders }] of deliveries) {
      for (const order of orders) if (order.type === "start") this.start(connection, order, lengths);
    }
    tally.passes++;
    if (tally.placements === before) tally.fruitless++;
  }

  /** A job runs for anything up to its limit. */
  private start(connection: ConnectionId, { job, attempt, timeLimitMs }: Start, lengths: Map<JobId, number>): void {
    if (!lengths.has(job)) {
      lengths.set(job, this.random.int(MINUTE_MS, timeLimitMs as number));
      this.owed.push(this.shapeOf.get(job) as Wish);
      this.shapeOf.delete(job);
      this.tally.placements++;
    }
    this.exits.push({ atMs: this.core.nowMs + (lengths.get(job) as number), attempt, connection });
  }

  private submit(wish: Wish): void {
    const { user, shape } = wish;
    const job = { ...shape, queue: queueOf(user) };
    const result = this.core.request<"submit">(`u${user}`, { type: "submit", job }, NO_PAST);
    assert(result.ok, "a submission is accepted");
    this.shapeOf.set(result.value.job.id as JobId, wish);
  }

  private setUpPeople(nodes: number): void {
    for (let user = 0; user < this.users; user++) {
      const settings = { admin: false, groups: [], unixUser: null, allowance: null, tokenHash: `u${user}` };
      this.administer({ type: "addUser", name: `u${user}`, settings });
    }
    this.administer({ type: "applyQueues", config: queuesFor(nodes) });
  }

  private reserve(count: number): void {
    for (let number = 0; number < count; number++) {
      const { name, hosts, firstInMs } = reservationOf(number, count);
      const openings = Array.from({ length: WINDOW.days }, (_, day) => firstInMs + day * DAY_MS);
      const open = { repeat: null, users: [], groups: [], maintenance: false, removeOnIdle: false };
      const terms = { ...open, openings, durationMs: WINDOW.durationMs, target: { kind: "hosts" as const, hosts } };
      this.administer({ type: "reserve", name, terms, preempt: false, replace: false });
    }
  }

  private administer(request: Request): void {
    const result = this.core.request<RequestType>(ADMIN, request, NO_PAST);
    assert(result.ok, `the core accepts ${request.type}`);
  }
}
