import type { IndexRange } from "../../../model/base/ranges.ts";
import type { Refused } from "../../../model/base/refusal.ts";
import type { Program } from "../../../model/job/program.ts";
import type { Submission } from "../../../model/job/submission.ts";
import type { CommonJobRecord, JobRecord } from "../../../model/records/job.ts";
import type { Request } from "../../../model/wire/requests.ts";
import { BaseController } from "../../lifecycle/base-controller.ts";
import { passOn } from "../../lifecycle/suspension.ts";
import type { AgendaItem, Controller, Finding, Parent, Recalled } from "../../state/live/controller.ts";
import type { Job, JobOf } from "../../state/live/job.ts";
import { type KindModule, NO_TRAITS, type StoredParts } from "../../state/live/kind.ts";
import type { State } from "../../state/state.ts";
import { Unsaved } from "../../state/table.ts";
import { cancelSteps, cancelWorkflow, resumePauses, wakeAll } from "./control.ts";
import { advance } from "./engine.ts";
import { workflowProgress } from "./explain.ts";
import { activateWorkflows, reopenWorkflow } from "./load.ts";
import { reviewWorkflow, StepAsParent } from "./status.ts";
import { addStep, attachStep, countBytes } from "./steps.ts";
import { Step, Workflow, Workflows } from "./workflow.ts";

/** A workflow makes one job for each try of a step that runs something. */
class WorkflowController extends BaseController<JobRecord<"workflow">> {
  constructor(
    state: State,
    private readonly workflow: Workflow,
  ) {
    super(state, workflow.job);
  }

  get bytes(): number {
    return JSON.stringify(this.workflow.program).length;
  }

  get parts(): StoredParts {
    return { program: this.workflow.program, steps: this.workflow.steps.map(({ record }) => record) };
  }

  /** A second cancel stops its exit handlers. */
  override get cancellable(): boolean {
    return !this.job.record.cancelled || !this.workflow.record.terminated;
  }

  activate(): void {
    const { workflow } = this;
    workflow.all.live.set(this.job.record.id, workflow);
    if (workflow.steps.length === 0) addStep(this.state, workflow, null, null);
  }

  retire(): void {
    this.workflow.all.live.delete(this.job.record.id);
    countBytes(this.workflow, -this.workflow.bytes);
  }

  override review(): void {
    reviewWorkflow(this.state, this.workflow);
  }

  attend(item: AgendaItem, recalled: Recalled): boolean {
    if (item instanceof Step) advance(this.state, item, recalled);
    return item === this.job;
  }

  adopt(run: Job): Parent {
    return new StepAsParent(this.state, this.workflow.steps[run.record.step?.number as number] as Step, run);
  }

  suspensionChanged(by: string | null): void {
    const { record, children } = this.job;
    record.suspensions = (record.suspensions ?? 0) + 1;
    passOn(this.state, [...children], by);
    wakeAll(this.state, this.workflow);
  }

  override cancel(by: string): void {
    cancelWorkflow(this.state, this.workflow, by);
  }

  override cancelTasks(tasks: IndexRange[], by: string): void {
    cancelSteps(this.state, this.workflow, tasks, by);
  }

  reopenSteps(): number {
    const reopened = reopenWorkflow(this.state, this.workflow);
    activateWorkflows(this.state, [this.workflow]);
    return reopened;
  }

  resumePaused(request: Request<"resume">, by: string): Refused | undefined {
    return resumePauses(this.state, this.workflow, request, by);
  }

  explain(inside: boolean, explainRun: (run: Job) => Finding): Finding {
    return workflowProgress(this.workflow, inside, explainRun);
  }
}

export class WorkflowKind implements KindModule<"workflow"> {
  readonly traits = { ...NO_TRAITS, makesJobs: true };
  readonly all: Workflows;

  constructor(private readonly state: State) {
    this.all = new Workflows(new Unsaved(state.outbox));
  }

  newRecord(common: CommonJobRecord, { app, name, work: { kind } }: Submission<"workflow">): JobRecord<"workflow"> {
    const progress = { scheduledAtMs: null, deadlineAtMs: null, stop: null, terminated: false, paused: 0, skipped: 0 };
    return Object.assign(common, { kind, workflow: { app: app ?? `${name.slice(0, 180)}-${common.id}`, ...progress } });
  }

  control(job: JobOf<"workflow">, { program, steps = [] }: StoredParts): Controller {
    const workflow = new Workflow(job, program as Program, this.all);
    for (const record of steps) attachStep(workflow, record);
    return new WorkflowController(this.state, workflow);
  }

  loaded(): void {
    activateWorkflows(this.state, [...this.all.live.values()]);
  }
}
