import { expect } from "vitest";
import type { Berth } from "../src/client/index.ts";
import type { AttemptView } from "../src/model/wire/views.ts";
import type { StepView } from "../src/model/wire/workflow-views.ts";

/** What a workflow did, by the names of the steps that run something or pause. */
export interface Run {
  state: string;
  entry: StepView;
  steps: StepView[];
  outcomes: Record<string, string | null>;
  /** Standard output of all tries, without the last newline. A step that printed nothing is absent. */
  printed: Record<string, string>;
  tries: Record<string, AttemptView[]>;
}

/** Waits for its end. */
export async function runOf(berth: Berth, id: number): Promise<Run> {
  const { state } = await berth.wait(id);
  const steps = await berth.steps(id, { values: true });
  const nameOf = (index: number) => steps.find(({ task }) => task === index)!.name;
  const [printed, tries]: [Run["printed"], Run["tries"]] = [{}, {}];
  for await (const frame of berth.follow(id, { output: true })) {
    if (frame.type === "attempt") tries[nameOf(frame.index)] = [...(tries[nameOf(frame.index)] ?? []), frame.attempt];
    if (frame.type !== "output" || frame.stream !== "stdout") continue;
    printed[nameOf(frame.index)] = (printed[nameOf(frame.index)] ?? "") + Buffer.from(frame.data, "base64");
  }
  for (const [name, text] of Object.entries(printed)) printed[name] = text.replace(/\n$/, "");
  for (const attempts of Object.values(tries)) attempts.sort((a, b) => a.id - b.id);
  const leaves = steps.filter(({ task, superseded }) => task !== null && !superseded);
  const outcomes = Object.fromEntries(leaves.map(({ name, outcome }) => [name, outcome]));
  return { state, entry: steps[0]!, steps, outcomes, printed, tries };
}

export const startOf = ({ startedAt }: AttemptView) => Date.parse(startedAt!);
export const endOf = ({ endedAt }: AttemptView) => Date.parse(endedAt!);

/** From the first start to the last end among the processes of a step and of all below it. */
function spanOf({ tries }: Run, step: string): [number, number] {
  const isWithin = (name: string) => name === step || name.startsWith(`${step}.`) || name.startsWith(`${step}(`);
  const attempts = Object.entries(tries).flatMap(([name, own]) => (isWithin(name) ? own : []));
  expect(attempts, `the processes of ${step}`).not.toEqual([]);
  return [Math.min(...attempts.map(startOf)), Math.max(...attempts.map(endOf))];
}

/** `order` is like "a < b c < d". */
export function expectOrder(run: Run, order: string, prefix = ""): void {
  const stages = order.split(" < ").map((stage) => stage.split(" ").map((name) => spanOf(run, prefix + name)));
  for (const [n, stage] of stages.slice(1).entries()) {
    const lastEnd = Math.max(...stages[n]!.map(([, end]) => end));
    for (const [start] of stage) expect(start, prefix + order).toBeGreaterThanOrEqual(lastEnd);
  }
}

export function mostAtOnce(run: Run, steps: string[]): number {
  const spans = steps.map((step) => spanOf(run, step));
  return Math.max(...spans.map(([at]) => spans.filter(([start, end]) => start <= at && at < end).length));
}

/** A step that fails at random is tried until it succeeds or has had `most` tries. Says whether it succeeded. */
export function expectRetried({ tries, outcomes }: Run, step: string, most: number): boolean {
  const codes = tries[step]!.map(({ exitCode }) => exitCode);
  const succeeded = codes.at(-1) === 0;
  expect(codes.slice(0, -1)).not.toContain(0);
  expect(codes.filter((code) => code === null || code > 4)).toEqual([]);
  if (succeeded) expect(codes.length).toBeLessThanOrEqual(most);
  else expect(codes).toHaveLength(most);
  expect(outcomes[step]).toBe(succeeded ? "Succeeded" : "Failed");
  return succeeded;
}
