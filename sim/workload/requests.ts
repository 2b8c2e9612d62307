import type { JobId } from "../../src/model/base/ids.ts";
import type { IndexRange } from "../../src/model/base/ranges.ts";
import type { JobSpec } from "../../src/model/job/spec.ts";
import { type JobRecord, type JobTerms, ofKind } from "../../src/model/records/job.ts";
import type { Request } from "../../src/model/wire/requests.ts";
import { ADMIN, GROUPS_OF, type World } from "../world/world.ts";
import { randomBaseSpec, randomTasks, randomVerification } from "./jobs.ts";
import { LEAVES, randomQueues } from "./queues.ts";
import { randomTerms, someNode } from "./reservations.ts";
import { randomSchedule } from "./schedules.ts";
import { randomWorkflow } from "./workflows.ts";

const MEAN_GAP_MS = 65;

/** How often each thing is done, in the runs that do it at all. */
const WEIGHTS = {
  cancel: 12,
  retry: 5,
  requeue: 5,
  suspend: 4,
  change: 12,
  drain: 2,
  removeNode: 1.5,
  rotateToken: 0.5,
  applyQueues: 1.5,
  reserve: 4,
  changeReservation: 3,
  bind: 4,
  raceDeadline: 12,
  submitWorkflow: 5,
  controlWorkflow: 6,
  schedule: 2,
};

type Action = keyof typeof WEIGHTS | "submit";

/** The users and the administrator. They see what has been committed, so what they ask often races what is next. */
export class RequestGenerator {
  private readonly users: string[];
  private readonly baseSpecs: JobSpec[];
  private readonly weights: Partial<Record<Action, number>> = { submit: 60 };
  private readonly cpus: number;
  private readonly appShare: number;
  private readonly verifiedShare: number;
  private reservations = 0;
  private seeds = 0;

  constructor(private readonly world: World) {
    const { random, plan } = world;
    for (const [action, weight] of Object.entries(WEIGHTS))
      if (random.chance(0.65)) this.weights[action as Action] = weight;
    this.users = Object.keys(GROUPS_OF).slice(0, random.int(2, 4));
    this.cpus = plan.nodes.reduce((sum, { info }) => sum + (info.capacity.milliCpus ?? 0) / 1000, 0);
    this.appShare = random.oneOf(0, 0.1, 0.2, 0.5);
    this.verifiedShare = random.oneOf(0, 0, 0.1, 0.3);
    // From half idle to overloaded.
    const meanRunMs = (random.oneOf(0.3, 0.5, 0.8) * this.cpus * MEAN_GAP_MS) / 3.5;
    this.baseSpecs = Array.from({ length: random.int(2, 6) }, () => randomBaseSpec(random, meanRunMs));
  }

  /** Keeps asking for things until `faultsEndAtMs`, now and then several at the same instant. */
  start(): void {
    const { random } = this.world;
    const next = (): void => {
      this[random.weighted(this.weights) as Action]();
      this.world.later(random.chance(0.2) ? 0 : random.gap(MEAN_GAP_MS / 0.8), next);
    };
    if (random.chance(0.75)) this.applyQueues();
    // The clocks change within seconds, so a schedule that is to see it must be there from the start.
    if (this.weights.schedule) this.world.later(20, () => this.schedule());
    this.world.later(20, next);
  }

  private get nowMs(): number {
    const { leader, tables } = this.world;
    if (!leader) return tables.counters?.nowMs ?? this.world.plan.beginningMs;
    return leader.process.wallMs() - leader.machine.briefJumpMs;
  }

  private send(user: string, request: Request): void {
    this.world.client(user).send(request);
  }

  private recentJob(): JobRecord | undefined {
    const { random, tables } = this.world;
    return tables.jobs.get(((tables.counters?.lastJob ?? 0) - random.gap(8)) as JobId);
  }

  private someTasks(): IndexRange[] | null {
    const first = this.world.random.int(0, 3);
    return this.world.random.chance(0.25) ? [[first, first + 2, 1]] : null;
  }

  private someUser(): string {
    return this.world.random.pick(this.users) as string;
  }

  private someRun(arrayShare = 1): JobSpec {
    const { random } = this.world;
    const base = random.pick(this.baseSpecs) as JobSpec;
    const tasks = random.chance(arrayShare) ? randomTasks(random, base) : {};
    return { ...base, ...tasks, ...(random.chance(this.verifiedShare) && randomVerification(random, base)) };
  }

  private someWorkflow(): JobSpec {
    return { workflow: randomWorkflow(this.world.random, () => this.someRun(0.15)) };
  }

  private submit(user = this.someUser(), given: JobSpec = {}, work = this.someRun()): void {
    const { random, tables } = this.world;
    const awaited = !given.schedule && random.chance(0.1) ? this.recentJob() : undefined;
    const runs = [work, ...Object.values(work.workflow?.templates ?? {}).map(({ run }) => run)];
    const bound = random.chance(0.2) && !runs.some((run) => run?.preemptible);
    this.world.client(user).submit({
      ...work,
      queue: tables.queues?.config ? random.pick(LEAVES) : undefined,
      app: random.maybe(this.appShare, random.oneOf("etl", "train")),
      priority: random.maybe(0.15, random.int(-1, 2)),
      reservation: bound ? random.pick(tables.liveReservations.values())?.name : undefined,
      startAt: random.chance(0.05) ? new Date(this.nowMs + random.int(0, 2000)).toISOString() : undefined,
      [random.oneOf("after", "afterAny", "afterFailure")]: awaited && [awaited.id],
      ...given,
    });
  }

  private submitWorkflow(): void {
    this.submit(this.someUser(), {}, this.someWorkflow());
  }

  /** Cancels a live workflow or ends its pauses, or retries one that has recently ended. */
  private controlWorkflow(): void {
    const { random, tables } = this.world;
    const job = random.pick([...tables.steps.keys()].slice(-6).flatMap((id) => tables.jobs.get(id) ?? []));
    if (!job) return;
    if (job.endedAtMs !== null) this.send(job.user, { type: "retry", job: job.id, tasks: null });
    else if (random.chance(0.5)) this.send(job.user, { type: "resume", job: job.id });
    else this.send(job.user, { type: "cancel", jobs: [job.id], tasks: this.someTasks() });
  }

  /** Each user has one schedule, which this makes or changes. */
  private schedule(): void {
    const { random } = this.world;
    const given = { name: "timed", schedule: randomSchedule(random), queue: undefined, startAt: undefined };
    this.submit(this.someUser(), given, random.chance(0.2) ? this.someWorkflow() : this.someRun());
  }

  private cancel(): void {
    const { random, tables } = this.world;
    const job = random.chance(0.5) ? this.recentJob() : random.pick(tables.liveJobs.values());
    if (job) this.send(job.user, { type: "cancel", jobs: [job.id], tasks: this.someTasks() });
  }

  private requeue(): void {
    const job = this.world.random.pick(this.world.tables.liveJobs.values());
    if (job) this.send(job.user, { type: "requeue", job: job.id, tasks: this.someTasks() });
  }

  private retry(): void {
    const candidates = Array.from({ length: 5 }, () => this.recentJob());
    const job = candidates.find((some) => some && some.counts.failed + some.counts.cancelled > 0) ?? candidates[0];
    if (job) this.send(job.user, { type: "retry", job: job.id, tasks: this.someTasks() });
  }

  /** Does something to the cluster, and a little later undoes it. */
  private forAWhile(user: string, request: Request, undo: Request): void {
    this.send(user, request);
    this.world.later(this.world.random.gap(1000), () => this.send(user, undo));
  }

  private suspend(): void {
    const job = this.world.random.pick(this.world.tables.liveJobs.values());
    if (job) this.forAWhile(job.user, { type: "suspend", job: job.id }, { type: "resume", job: job.id });
  }

  /** Half the time it is the limit of a running job, by preference one on a node that is reserved. */
  private change(): void {
    const { random, tables } = this.world;
    const reserved = [...tables.liveReservations.values()].flatMap(({ nodes }) => nodes.map(({ name }) => name));
    const running = [...tables.liveAttempts.values()];
    const attempt = random.pick(running.filter(({ node }) => reserved.includes(node))) ?? random.pick(running);
    const retimed = attempt && random.chance(0.5) ? tables.jobs.get(attempt.job) : undefined;
    const job = retimed ?? random.pick(tables.liveJobs.values());
    if (!job) return;
    const timeLimitMs = Math.ceil((job.definition.policy.timeLimitMs ?? 500) * random.oneOf(0.7, 1.3, 2, 30));
    const most = random.oneOf<number | null>(1, 2, 4, null);
    const others = [
      { queue: random.pick(LEAVES) },
      { priority: random.int(-1, 2) },
      { maxParallel: most },
      { maxFailures: most },
    ];
    const terms = retimed ? { timeLimitMs } : random.oneOf<Partial<JobTerms>>({ timeLimitMs }, ...others);
    this.send(random.oneOf(job.user, ADMIN), { type: "change", job: job.id, terms });
  }

  private drain(): void {
    const { random } = this.world;
    const node = someNode(this.world);
    this.forAWhile(ADMIN, { type: "drainNode", node, force: random.chance(0.5) }, { type: "undrainNode", node });
  }

  private removeNode(): void {
    const node = this.world.random.pick(this.world.nodes.keys()) as string;
    this.send(ADMIN, { type: "removeNode", node });
  }

  private rotateToken(): void {
    this.send(ADMIN, { type: "rotateToken", kind: "join", seed: `seed ${++this.seeds}` });
  }

  private applyQueues(): void {
    this.send(ADMIN, { type: "applyQueues", config: randomQueues(this.world.random, this.cpus) });
  }

  private reserve(): void {
    const { world } = this;
    const user = world.random.oneOf(ADMIN, ADMIN, "ann");
    const name = `r${world.random.chance(0.9) ? ++this.reservations : this.reservations}`;
    const preempt = user === ADMIN && world.random.chance(0.4);
    this.send(user, {
      type: "reserve",
      name,
      terms: randomTerms(world, this.nowMs),
      preempt,
      replace: world.random.chance(0.5),
    });
  }

  private changeReservation(): void {
    const { random, tables } = this.world;
    const name = random.pick(tables.liveReservations.values())?.name;
    if (!name) return;
    const { openings, durationMs, target } = randomTerms(this.world, this.nowMs);
    const terms = random.oneOf<object>({ openings }, { durationMs }, { target }, { groups: ["ops"] });
    if (random.chance(0.3)) this.send(ADMIN, { type: "cancelReservation", name });
    else this.send(ADMIN, { type: "changeReservation", name, terms, preempt: random.chance(0.3) });
  }

  private bind(): void {
    const { random, tables } = this.world;
    const job = random.pick(tables.liveJobs.values());
    const name = job?.reservation?.name ?? random.pick(tables.liveReservations.values())?.name;
    if (job && name) this.send(job.user, { type: job.reservation ? "unbind" : "bind", name, jobs: [job.id] });
  }

  /** Times a request to arrive at the very millisecond of a stored deadline, give or take one. */
  private raceDeadline(): void {
    const { random, tables } = this.world;
    const targets: [number | null | undefined, () => void][] = [];
    const cancel = (job: JobId) => () => this.send(ADMIN, { type: "cancel", jobs: [job], tasks: null });
    for (const { user, id, completesAtMs } of tables.apps.values())
      targets.push([completesAtMs, () => this.submit(user, { app: id })]);
    for (const {
      startsMs: [startMs = 0],
      durationMs,
    } of tables.liveReservations.values()) {
      targets.push(
        [startMs, () => this.submit()],
        [startMs + durationMs, () => this[random.oneOf<Action>("bind", "changeReservation", "submit")]()],
      );
    }
    const job = random.pick(tables.liveJobs.values());
    if (job) targets.push([job.definition.startAtMs, cancel(job.id)]);
    if (job)
      targets.push([
        ofKind(job, "schedule")?.schedule.nextAtMs ?? ofKind(job, "workflow")?.workflow.deadlineAtMs,
        cancel(job.id),
      ]);
    for (const step of (job && tables.steps.get(job.id)) ?? []) targets.push([step.dueAtMs, cancel(step.job)]);
    const attempt = random.pick(tables.liveAttempts.values());
    const limitMs = attempt && tables.jobs.get(attempt.job)?.definition.policy.timeLimitMs;
    if (attempt) targets.push([limitMs ? attempt.placedAtMs + limitMs : attempt.stopBy?.termAtMs, cancel(attempt.job)]);

    const { nowMs } = this;
    const coming = targets.filter(([ms]) => ms && ms > nowMs);
    const [atMs, act] = (random.chance(0.5) ? coming[0] : random.pick(coming)) ?? [];
    const delayMs = (atMs ?? 0) - nowMs - 3 * this.world.latencyMs() + random.oneOf(-1, 0, 0, 1);
    if (act) this.world.later(delayMs, act);
  }
}
