import type { Berth } from "../../client/berth.ts";
import type { StepView } from "../../model/wire/workflow-views.ts";
import { firstFew, localTime, runTime, shorten } from "../../wording/values.ts";
import { print } from "../terminal/output.ts";
import { type Column, printTable, stateColour } from "../terminal/table.ts";

/** A workflow's steps, drawn as a tree. */

const STEPS_READ = 1_000;
const CHILDREN_SHOWN = 50;

/** A line of the tree: a step, or a count of the siblings that are left out. */
interface Row {
  title: string;
  step?: StepView;
  after?: string;
}

function stepMessage({ kind, state, message, dueAt, retries }: StepView): string | undefined {
  const tries = retries > 0 ? `try ${retries + 1}` : undefined;
  const waiting = state === "pending" && dueAt ? `again at ${localTime(dueAt)}` : undefined;
  const pausing = kind === "pause" && state === "running" && dueAt ? `until ${localTime(dueAt)}` : undefined;
  return shorten([tries, waiting, pausing, message].filter(Boolean).join("; "), 120);
}

const COLUMNS: Column<Row>[] = [
  { title: "STEP", value: (row) => row.title },
  { title: "STATE", value: ({ step }) => step?.state, colour: ({ step }) => step && stateColour(step) },
  { title: "TASK", value: ({ step }) => step?.task, alignRight: true },
  { title: "TIME", value: ({ step }) => step && runTime(step), alignRight: true },
  { title: "AFTER", value: (row) => row.after, optional: true },
  { title: "MESSAGE", value: ({ step }) => step && stepMessage(step), optional: true },
];

/** Of many siblings, those that have failed or are going are the last to be left out. */
function worthShowing(siblings: StepView[]): StepView[] {
  const isQuiet = ({ state }: StepView): number => Number(["succeeded", "skipped", "pending"].includes(state));
  const kept = new Set(siblings.toSorted((a, b) => isQuiet(a) - isQuiet(b)).slice(0, CHILDREN_SHOWN));
  return siblings.filter((step) => kept.has(step));
}

function treeRows(steps: StepView[]): Row[] {
  const families = new Map<number | null, StepView[]>();
  for (const step of steps.filter(({ superseded }) => !superseded))
    families.set(step.parent, [...(families.get(step.parent) ?? []), step]);
  const below = (parent: StepView, indent: string): Row[] => {
    const siblings = families.get(parent.number) ?? [];
    const shown = worthShowing(siblings);
    const hidden = siblings.length - shown.length;
    const labels = new Map(siblings.map(({ slot, label }) => [slot, label]));
    const rows = shown.flatMap((step, position) => {
      const isLast = position === shown.length - 1 && hidden === 0;
      const after = firstFew(step.needs.map((slot) => labels.get(slot) ?? "…"));
      const row = { title: `${indent}${isLast ? "└─" : "├─"} ${step.label}`, step, after };
      return [row, ...below(step, indent + (isLast ? "   " : "│  "))];
    });
    return hidden > 0 ? [...rows, { title: `${indent}└─ … and ${hidden} more` }] : rows;
  };
  return (families.get(null) ?? []).flatMap((step) => [{ title: step.label, step }, ...below(step, "")]);
}

export async function printSteps(berth: Berth, id: number): Promise<void> {
  print("");
  const steps = await berth.steps(id, { limit: STEPS_READ + 1 });
  await printTable(treeRows(steps.slice(0, STEPS_READ)), COLUMNS);
  if (steps.length > STEPS_READ) print(`These are of its first ${STEPS_READ} steps; see also: berth tasks ${id}`);
}
