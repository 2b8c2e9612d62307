import { callAt } from "../../core/kinds/workflow/workflow.ts";
import type { Hash } from "../../model/base/ids.ts";
import type { TaskState } from "../../model/base/states.ts";
import type { Program } from "../../model/job/program.ts";
import type { JobRecord } from "../../model/records/job.ts";
import { publicName, type StepRecord, stepState } from "../../model/records/workflow.ts";
import { attemptViewFor, isoTimeOrNull } from "../../model/wire/record-views.ts";
import type { TaskView } from "../../model/wire/views.ts";
import type { StepView } from "../../model/wire/workflow-views.ts";
import { type Plan, planOf } from "../../model/workflow/graph.ts";
import type { Call, Template } from "../../model/workflow/spec.ts";
import type { StepTask, Store } from "../../store/store.ts";
import { noSuchJob } from "./job-refs.ts";

/** A program, with the order of its templates' calls worked out as it is asked for. */
class Outline {
  private readonly plans = new Map<string, Plan & { stages: number[] }>();

  constructor(readonly program: Program) {}

  planOf({ template: name }: Call): Plan & { stages: number[] } {
    const known = this.plans.get(name);
    if (known) return known;
    const template = this.program.templates[name] as Template;
    const plan = { ...planOf(template), stages: ordinals(template.stages ?? []) };
    this.plans.set(name, plan);
    return plan;
  }
}

/** For each call, the number of its stage among those that have any. */
function ordinals(stages: Call[][]): number[] {
  return stages.filter((stage) => stage.length > 0).flatMap((stage, ordinal) => stage.map(() => ordinal));
}

/** Reads workflows' steps as the API shows them. */
export class StepReader {
  /** A large workflow is read in many pages, and its program is too long to be parsed for each. */
  private latest: { hash: Hash; outline: Outline } | undefined;

  async *page(
    store: Store,
    job: JobRecord,
    { from, limit }: { from?: number; limit: number },
    shown: Shown,
  ): AsyncGenerator<StepView[]> {
    if (job.kind !== "workflow") return;
    const outline = await this.outlineOf(store, job);
    for await (const records of store.stepsInParts(job.id, { by: "number", from, limit })) {
      const placed = new Map<number, Placed>();
      for (const record of await this.withAncestors(store, job, records)) {
        const parent = placed.get(record.parent ?? -1) ?? null;
        const call = callAt(outline, parent, record.slot);
        placed.set(record.number, { record, parent, call, plan: outline.planOf(call) });
      }
      yield records.map(({ number }) => stepView(placed.get(number) as Placed, shown));
    }
  }

  private async outlineOf(store: Store, { id, definition: { payload: hash } }: JobRecord): Promise<Outline> {
    if (this.latest?.hash === hash) return this.latest.outline;
    const outline = new Outline(JSON.parse((await store.content(hash)) ?? noSuchJob(id)));
    this.latest = { hash, outline };
    return outline;
  }

  /** Parents first. */
  private async withAncestors(store: Store, { id }: JobRecord, records: StepRecord[]): Promise<StepRecord[]> {
    const known = new Map<number, StepRecord>();
    for (let found = records; found.length > 0; ) {
      for (const record of found) known.set(record.number, record);
      const among = [...new Set(found.flatMap(({ parent }) => (parent === null || known.has(parent) ? [] : parent)))];
      found = among.length > 0 ? await store.steps(id, { by: "number", among, limit: among.length }) : [];
      if (found.length < among.length) noSuchJob(id);
    }
    return [...known.values()].sort((a, b) => a.number - b.number);
  }
}

interface Shown {
  /** Whether the reader may see items and messages. */
  inside: boolean;
  values: boolean;
}

interface Placed {
  record: StepRecord;
  parent: Placed | null;
  call: Call;
  plan: Plan & { stages: number[] };
}

function nameOf(record: StepRecord, inside: boolean): string {
  return inside ? record.name : publicName(record);
}

function labelOf({ record, parent, call }: Placed, inside: boolean): string {
  if (parent?.record.kind !== "loop" || record.slot === null) return call.name;
  return call.name + nameOf(record, inside).slice(nameOf(parent.record, inside).length);
}

function stepView(step: Placed, { inside, values }: Shown): StepView {
  const { record, parent, call } = step;
  const { number, slot, kind, task, outcome, retries, superseded, inputs = {}, outputs = {}, result = null } = record;
  const among = slot === null || parent?.record.kind === "loop" ? undefined : parent?.plan;
  return {
    ...{ number, parent: record.parent, slot, kind },
    name: nameOf(record, inside),
    label: labelOf(step, inside),
    template: call.template,
    line: call.line ?? null,
    needs: among?.needs[slot as number] ?? [],
    stage: among?.stages[slot as number] ?? null,
    task,
    job: record.run?.job ?? null,
    state: stepState(record),
    ...{ outcome, message: inside ? record.message : null, retries, superseded },
    startedAt: isoTimeOrNull(record.startedAtMs),
    endedAt: isoTimeOrNull(record.endedAtMs),
    dueAt: isoTimeOrNull(record.dueAtMs),
    ...(values && { values: { inputs, outputs, result } }),
  };
}

export function stepTaskView({ step, attempts }: StepTask, inside: boolean): TaskView {
  const state: TaskState = stepState(step);
  return {
    index: step.task as number,
    name: nameOf(step, inside),
    item: null,
    state,
    reason: inside ? step.message : null,
    attempts: attempts.map((attempt) => attemptViewFor(inside, attempt)),
  };
}
