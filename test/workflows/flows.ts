import type { Berth, JobSpec, WorkflowSpec } from "../../src/client/index.ts";
import { escapeTags } from "../../src/model/expressions/tags.ts";
import { until } from "../support/until.ts";

type Template = WorkflowSpec["templates"][string];

export const running = (command: string[]): Template => ({ run: { command: command.map(escapeTags) } });

/** A workflow whose steps follow one another. */
export function chain(steps: Record<string, Template>, rest: Partial<WorkflowSpec> = {}): JobSpec {
  const stages = Object.keys(steps).map((name) => [{ name, template: name }]);
  return {
    workflow: { entry: { template: "main" }, ...rest, templates: { main: { stages }, ...steps, ...rest.templates } },
  };
}

export async function statesOf(client: Berth, job: number): Promise<Record<string, string>> {
  return Object.fromEntries((await client.tasks(job)).map(({ name, state }) => [name, state]));
}

export function stepReaches(client: Berth, job: number, name: string, state: string) {
  const find = async () => (await client.steps(job)).find((step) => step.name === name && step.state === state);
  return until(find, { what: `step ${name} to be ${state}` });
}
