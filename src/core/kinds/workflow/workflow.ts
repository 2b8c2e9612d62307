import type { JobId } from "../../../model/base/ids.ts";
import { LIMITS } from "../../../model/base/limits.ts";
import type { Program } from "../../../model/job/program.ts";
import type {
  Outcome,
  StepFile,
  StepRecord,
  StepState,
  Stop,
  WorkflowRecord,
} from "../../../model/records/workflow.ts";
import { own, type Plan, planOf } from "../../../model/workflow/graph.ts";
import type { Call, Template } from "../../../model/workflow/spec.ts";
import { Fifo } from "../../collections/fifo.ts";
import type { Job, JobOf } from "../../state/live/job.ts";
import type { Unsaved } from "../../state/table.ts";

/** A limit on how many steps go at once: a mutex, a workflow's or a template's parallelism, or a user's runs. */
export class Semaphore {
  readonly holders = new Set<Step>();
  readonly waiters = new Fifo<Step>();

  constructor(
    private readonly limit: number,
    readonly mutex?: { key: string; name: string },
  ) {}

  get full(): boolean {
    return this.holders.size >= this.limit;
  }

  /** The step that has waited longest. Those that have given up are dropped as they come to the front. */
  get next(): Step | undefined {
    while (this.waiters.first && this.waiters.first.waitsAt !== this) this.waiters.shift();
    return this.waiters.first;
  }
}

/** What all live workflows share. */
export class Workflows {
  readonly live = new Map<JobId, Workflow>();
  readonly mutexes = new Map<string, Semaphore>();
  /** Steps that wait for a mutex from within a step that has one. Only these can be part of a deadlock. */
  readonly mutexWaitersWithin = new Set<Step>();
  /** By user: the limit on the runs of all their workflows, and roughly the memory that those workflows take. */
  readonly runLimiters = new Map<string, Semaphore>();
  readonly bytesByUser = new Map<string, number>();

  constructor(readonly unsaved: Unsaved<StepRecord>) {}
}

/** A live workflow: its steps, and what is worked out from them again when it is loaded. */
export class Workflow {
  /** By number. */
  readonly steps: Step[] = [];
  readonly counts: Record<StepState, number> = {
    pending: 0,
    running: 0,
    suspended: 0,
    succeeded: 0,
    failed: 0,
    cancelled: 0,
    skipped: 0,
  };
  readonly globals = { outputs: new Map<string, string>(), files: new Map<string, string>() };
  readonly limiter: Semaphore;
  /** The length of all the values that its steps hold. */
  weight = 0;
  /** What it counts for in its owner's limit on memory. */
  bytes = 0;
  private readonly plans = new Map<Template, Plan>();

  constructor(
    readonly job: JobOf<"workflow">,
    readonly program: Program,
    readonly all: Workflows,
  ) {
    this.limiter = new Semaphore(Math.min(program.parallelism ?? LIMITS.runsPerWorkflow, LIMITS.runsPerWorkflow));
  }

  get record(): WorkflowRecord {
    return this.job.record.workflow;
  }

  get entry(): Step {
    return this.steps[0] as Step;
  }

  planOf(template: Template): Plan {
    const plan = this.plans.get(template) ?? planOf(template);
    this.plans.set(template, plan);
    return plan;
  }
}

/** The call that makes the step at this slot of a parent. A loop's turns share their loop's. */
export function callAt(
  { program }: Pick<Workflow, "program">,
  parent: Pick<Step, "call" | "plan" | "record"> | null,
  slot: number | null,
): Call {
  if (!parent) return { name: program.entry.template, ...program.entry, onExit: program.onExit };
  if (slot === null) return { name: "onExit", ...(parent.call.onExit as NonNullable<Call["onExit"]>) };
  return parent.record.kind === "loop" ? parent.call : (parent.plan.calls[slot] as Call);
}

export class Step {
  readonly call: Call;
  readonly template: Template;
  /** The stages or the graph whose call it is, through any loop. An exit handler has its step's. */
  readonly caller: Step | null;
  /** How many templates it is nested in. */
  readonly depth: number;
  readonly inHandler: boolean;

  /** By slot, of its present try. */
  children: Step[] = [];
  handler: Step | null = null;
  /** The first of its children that has not ended, and the first that has failed without leave to. */
  frontier = 0;
  firstFailed = Number.POSITIVE_INFINITY;
  /** One of its calls has failed, be it in a loop that is still going. */
  failing = false;
  /** In a graph: how many of the steps that it depends on have not ended. */
  unmet = 0;

  limiter: Semaphore | null = null;
  waitsAt: Semaphore | null = null;
  /** It is on the agenda. */
  woken = false;
  /** When its latest timer is due. */
  alarmAtMs: number | null = null;
  /** How it stands in its workflow's counts, weight and bytes. */
  counted: StepState | null = null;
  weight = 0;
  bytes = 0;
  /** What a loop's turns gave, gathered once it has ended. */
  gathered: Map<string, string> | null = null;
  outcomesBelow: Set<Outcome | null> | null = null;

  constructor(
    readonly workflow: Workflow,
    readonly parent: Step | null,
    readonly record: StepRecord,
  ) {
    this.call = callAt(workflow, parent, record.slot);
    this.template = workflow.program.templates[this.call.template] as Template;
    this.caller = parent && (this.isHandler || parent.record.kind === "loop") ? parent.caller : parent;
    this.depth = parent ? parent.depth + Number(parent.record.kind !== "loop") : 0;
    this.inHandler = this.isHandler || (parent?.inHandler ?? false);
  }

  get job(): Job {
    return this.workflow.job;
  }

  get isHandler(): boolean {
    return this.parent !== null && this.record.slot === null;
  }

  get plan(): Plan {
    return this.workflow.planOf(this.template);
  }

  /** How many children it is to have. */
  get size(): number {
    if (this.record.task !== null) return 0;
    return (this.record.kind === "loop" ? (this.record.items ?? []) : this.plan.calls).length;
  }

  get ended(): boolean {
    return this.record.phase === "ended";
  }

  get failed(): boolean {
    return this.record.outcome === "Failed" || this.record.outcome === "Error";
  }

  /** It has failed in a way that its call does not allow for. */
  get atFault(): boolean {
    return this.failed && !this.call.continueOn?.some((outcome) => outcome === this.record.outcome);
  }

  get stop(): Stop | null {
    const { stop, terminated } = this.workflow.record;
    return (this.inHandler && !terminated ? null : stop) ?? this.record.stop ?? null;
  }
}

/** What stands for a step's file in text. It means nothing outside its workflow, so no file of another's can be named. */
export function fileToken({ record }: Step, side: "inputFiles" | "outputFiles", name: string): string | undefined {
  return own(record[side], name) && `${record.number}/${side}/${name}`;
}

export function fileOf({ steps }: Workflow, token: string): StepFile | undefined {
  const [, number, side, name = ""] = /^(\d+)\/(inputFiles|outputFiles)\/(.+)$/.exec(token) ?? [];
  return own(steps[Number(number)]?.record[side as "inputFiles" | "outputFiles"], name);
}
