import type { Result } from "../../../model/base/refusal.ts";
import type { Submission } from "../../../model/job/submission.ts";
import type { CommonJobRecord, JobRecord } from "../../../model/records/job.ts";
import type { Route, ServiceRecord, Slot } from "../../../model/records/service.ts";
import type { HealthReport } from "../../../model/wire/protocol.ts";
import type { Reply } from "../../../model/wire/requests.ts";
import { BaseController } from "../../lifecycle/base-controller.ts";
import { orderStart } from "../../lifecycle/orders.ts";
import type { Attempt, AttemptOutcome } from "../../state/live/attempt.ts";
import type { Assignment, Controller, Finding } from "../../state/live/controller.ts";
import { demandOf } from "../../state/live/demand.ts";
import type { JobOf } from "../../state/live/job.ts";
import { type Admitted, type KindModule, NO_TRAITS, type Replaceable } from "../../state/live/kind.ts";
import type { Node } from "../../state/live/node.ts";
import type { State } from "../../state/state.ts";
import { newService, updateService } from "./changes.ts";
import { serviceProgress } from "./explain.ts";
import { concludeReplica, definitionOf, spreadOut, startableSlots } from "./replicas.ts";
import { nextDemand, reviewService } from "./review.ts";
import { noteHealth, routeOf } from "./traffic.ts";

/** A service's tasks are the slots of its replicas. It gains them as it is reviewed. */
class ServiceController extends BaseController<JobRecord<"service">> implements Replaceable {
  constructor(
    state: State,
    job: JobOf<"service">,
    private readonly byName: Map<string, ServiceController>,
  ) {
    super(state, job);
  }

  private get service(): ServiceRecord {
    return this.job.record.service;
  }

  override get startable(): number {
    return startableSlots(this.job, this.service, this.state.nowMs).length;
  }

  /** For a rollout whose extra replica finds no node. */
  get advice(): string[] {
    const { settings, ready, updated } = this.service;
    const stuck = settings.rollout === "surge" && ready > updated;
    return stuck ? ["with rollout: replace, an old replica is stopped first to make room"] : [];
  }

  prefer(nodes: Iterable<Node>): Iterable<Node> {
    return spreadOut(this.job, nodes);
  }

  activate(): void {
    const { state, job } = this;
    if (!job.record.cancelled) this.byName.set(job.record.name, this);
    job.demand = nextDemand(state, job);
    state.jobs.unsettled.add(job);
  }

  override assign(): Assignment[] {
    const { nowMs } = this.state;
    const position = startableSlots(this.job, this.service, nowMs)[0] as number;
    const { version } = this.service.slots[position] as Slot;
    this.job.tasks.set(position, "running");
    return [{ position, replica: { version, health: "starting", sinceMs: nowMs, complaint: null, retireByMs: null } }];
  }

  track(attempt: Attempt): void {
    attempt.demand = demandOf(definitionOf(this.job, attempt.record.replica?.version), this.job.access);
  }

  override orderStart(attempt: Attempt): void {
    const { replica, ports } = attempt.record;
    orderStart(this.state, attempt, definitionOf(this.job, replica?.version), { gang: null, port: ports[0] as number });
  }

  probed(attempt: Attempt, report: HealthReport): void {
    noteHealth(this.state, attempt, report);
  }

  override conclude(attempt: Attempt, outcome: AttemptOutcome): boolean {
    concludeReplica(this.state, attempt, this.service, outcome);
    return false;
  }

  override review(): void {
    const { name, cancelled } = this.job.record;
    reviewService(this.state, this.job);
    if (cancelled && this.byName.get(name) === this) this.byName.delete(name);
    super.review();
  }

  update(admitted: Admitted): Result<Reply<"submit">["change"]> {
    return updateService(this.state, this.job, admitted);
  }

  explain(inside: boolean): Finding | undefined {
    const { state, job } = this;
    return job.startsWanted(state.nowMs) === 0 ? serviceProgress(state, job, this.service, inside) : undefined;
  }
}

export class ServiceKind implements KindModule<"service"> {
  readonly traits = { ...NO_TRAITS, longRunning: true };
  /** Those that have not been cancelled. */
  private readonly byName = new Map<string, ServiceController>();

  constructor(private readonly state: State) {}

  newRecord(common: CommonJobRecord, { work: { kind, settings } }: Submission<"service">): JobRecord<"service"> {
    common.definition.taskCount = 0;
    return Object.assign(common, { kind, service: newService(settings, this.state.nowMs) });
  }

  control(job: JobOf<"service">): Controller {
    return new ServiceController(this.state, job, this.byName);
  }

  replaceable(_user: string, name: string): Replaceable | undefined {
    return this.byName.get(name);
  }

  routes(): Route[] {
    return Array.from(this.byName.values(), ({ job }) => routeOf(job));
  }
}
