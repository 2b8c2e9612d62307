import type { Program } from "../../src/model/job/program.ts";
import type { JobRecord } from "../../src/model/records/job.ts";
import type { StepRecord } from "../../src/model/records/workflow.ts";
import type { Call, Template } from "../../src/model/workflow/spec.ts";
import type { Tables } from "../store/tables.ts";

/** The checks' own reading of a stored workflow. It knows as much of the language as the workload writes. */
export class StoredWorkflow {
  readonly program: Program;
  readonly steps: StepRecord[];

  constructor(
    tables: Tables,
    readonly job: JobRecord,
  ) {
    this.program = tables.programOf(job.definition.payload);
    this.steps = tables.steps.get(job.id) ?? [];
  }

  parentOf({ parent }: StepRecord): StepRecord | undefined {
    return parent === null ? undefined : this.steps[parent];
  }

  /** From the step up to the entry. */
  lineage(step: StepRecord): StepRecord[] {
    const parent = this.parentOf(step);
    return parent ? [step, ...this.lineage(parent)] : [step];
  }

  childrenOf({ number }: StepRecord): StepRecord[] {
    return this.steps.filter(({ parent, slot, superseded }) => parent === number && slot !== null && !superseded);
  }

  isInHandler(step: StepRecord): boolean {
    return this.lineage(step).some(({ parent, slot }) => parent !== null && slot === null);
  }

  callOf(step: StepRecord): Call {
    const parent = this.parentOf(step);
    if (!parent) return { name: "entry", template: this.program.entry.template, onExit: this.program.onExit };
    if (step.slot === null) return { name: "onExit", template: this.callOf(parent).onExit?.template as string };
    if (parent.kind === "loop") return this.callOf(parent);
    const { graph, stages = [] } = this.templateOf(parent);
    return (graph ?? stages.flat())[step.slot] as Call;
  }

  templateOf(step: StepRecord): Template {
    return this.program.templates[this.callOf(step).template] as Template;
  }

  /** It has ended in a way that lets what follows it go on. */
  hasPassed(step: StepRecord): boolean {
    const { outcome } = step;
    const excused = this.callOf(step).continueOn?.some((allowed) => allowed === outcome) ?? false;
    return outcome === "Succeeded" || outcome === "Skipped" || excused;
  }

  /** Why a step may not be under way, as far as its own call and its siblings go. */
  objectionTo(step: StepRecord): string | undefined {
    const parent = this.parentOf(step);
    if (!parent) return undefined;
    if (step.slot === null) {
      const isOver = parent.outcome && this.childrenOf(parent).every(({ phase }) => phase === "ended");
      return isOver ? undefined : `${parent.name}, whose exit it handles, has not ended`;
    }
    const call = this.callOf(step);
    if (call.when === "false") return `the condition of ${step.name} is false`;
    if (parent.phase !== "running") return `${parent.name} is ${parent.phase}`;
    if (parent.kind === "loop") return undefined;
    return parent.kind === "graph" ? this.unmetNeed(parent, call) : this.unfinishedStage(parent, call);
  }

  /** What a step has to itself for as long as it is under way, each with how many may share it. */
  semaphoresOf(step: StepRecord): [name: string, limit: number][] {
    if (step.kind === "loop") return [];
    const { id, user } = this.job;
    const { mutexes = [], parallelism } = this.program;
    const names = new Set([...(step.parent === null ? mutexes : []), ...(this.templateOf(step).mutexes ?? [])]);
    const semaphores = [...names].map((name): [string, number] => [`the mutex ${name} of ${user}`, 1]);
    if (parallelism && step.kind === "run") semaphores.push([`the parallelism of job ${id}`, parallelism]);
    const caller =
      step.slot === null ? undefined : this.lineage(step).find((above) => above !== step && above.kind !== "loop");
    const limit = caller && this.templateOf(caller).parallelism;
    if (limit) semaphores.push([`the parallelism of step ${caller.number} of job ${id}`, limit]);
    return semaphores;
  }

  private unfinishedStage(parent: StepRecord, call: Call): string | undefined {
    const { stages = [] } = this.templateOf(parent);
    const own = stages.findIndex((stage) => stage.includes(call));
    const earlier = stages.slice(0, own).flat().length;
    const awaited = this.childrenOf(parent)
      .slice(0, earlier)
      .find((other) => other.phase !== "ended" || !this.hasPassed(other));
    return awaited && `${awaited.name}, of an earlier stage, is ${awaited.outcome ?? awaited.phase}`;
  }

  private unmetNeed(parent: StepRecord, { name, depends }: Call): string | undefined {
    if (!depends) return undefined;
    const siblings = this.childrenOf(parent);
    const terms = depends.split(/ (?:&&|\|\|) /).map((term) => {
      const [needed, outcome] = term.split(".");
      const other = siblings.find((sibling) => this.callOf(sibling).name === needed) as StepRecord;
      return { ended: other.phase === "ended", holds: outcome ? other.outcome === outcome : this.hasPassed(other) };
    });
    const holds = depends.includes("||") ? terms.some((term) => term.holds) : terms.every((term) => term.holds);
    return holds && terms.every(({ ended }) => ended) ? undefined : `${name} depends on ${depends}`;
  }
}
