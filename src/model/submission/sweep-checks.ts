import { LIMITS } from "../base/limits.ts";
import { unknownPlaceholder } from "../job/placeholders.ts";
import type { JobSpec } from "../job/spec.ts";
import { parameterNames, parameterVariable, sweepSize } from "../job/sweep.ts";

const NAMES_LISTED = 20;

function nameClash(names: string[]): string | undefined {
  const byVariable = new Map<string, string>();
  for (const name of names) {
    const earlier = byVariable.get(parameterVariable(name));
    if (earlier === name) return `the parameter ${name} is given twice`;
    if (earlier !== undefined) return `the parameters ${earlier} and ${name} would share ${parameterVariable(name)}`;
    byVariable.set(parameterVariable(name), name);
  }
  return undefined;
}

function strayPlaceholder(spec: JobSpec, names: string[]): string | undefined {
  const commands = [spec, ...(spec.groups ?? [])].flatMap(({ command = [] }) => command);
  const texts = [...commands, spec.output ?? "", ...(spec.downloads ?? []).map(({ path }) => path)];
  const stray = unknownPlaceholder(texts, names, spec.items !== undefined);
  if (stray === undefined) return undefined;
  const known = names.slice(0, NAMES_LISTED).map((name) => `{${name}}`);
  if (names.length > NAMES_LISTED) known.push(`${names.length - NAMES_LISTED} more`);
  return `${stray} names no column or parameter; this job has ${known.join(", ")}. For the text itself, write {${stray}}`;
}

/** What is wrong with a job's table or grid, or with the placeholders that refer to them. */
export function sweepContradiction(spec: JobSpec): string | undefined {
  const { table, each } = spec;
  if (!table && !each) return undefined;
  if (spec.array !== undefined) return "give either an array of indices or parameters, not both";
  if (table && spec.items) return "give either a list of items or a table, not both";
  if (each && Object.keys(each).length === 0) return "the grid is empty, so there is nothing to run";
  const ragged = table?.rows.findIndex((row) => row.length !== table.columns.length) ?? -1;
  if (ragged >= 0) return `row ${ragged + 1} of the table does not have one value for each column`;
  const size = sweepSize(spec);
  if (size > LIMITS.tasksPerJob) return `the sweep has ${size} tasks, and a job may have ${LIMITS.tasksPerJob}`;
  const names = parameterNames(spec);
  return nameClash(names) ?? strayPlaceholder(spec, names);
}
