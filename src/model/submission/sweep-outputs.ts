import { InputError } from "../base/refusal.ts";
import { expandOutputPattern, type Placeholders, placeholdersAt } from "../job/placeholders.ts";
import type { JobSpec } from "../job/spec.ts";
import { pointOf, sweepSize } from "../job/sweep.ts";

/** The server does nothing else meanwhile. A grid's bound is lower because a short request can reach it. */
const MOST_COMPARED = { list: 1_000_000, grid: 100_000 };
const CHARACTERS_PER_NAME = 300;

/** Finding a point takes work for each name of the grid, whether or not the pattern uses it. */
const CHARACTERS_PER_DIMENSION = 10;

/** Undefined if it is too long, which fails that one task on its node. */
function nameOf(pattern: string, index: number, values: Placeholders): string | undefined {
  try {
    return expandOutputPattern(pattern, { job: 0, jobName: "job", index, node: "node" }, values);
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/**
 * Whether a sweep's values are known to give each task an output file of its own. Only the names themselves can tell:
 * values may repeat, `{/}` may be the same for two items, and `{a}{b}` for two points.
 */
export function hasDistinctOutputs(spec: JobSpec): boolean {
  const { output, each } = spec;
  const size = sweepSize(spec);
  if (output === undefined || size > MOST_COMPARED[each ? "grid" : "list"]) return false;
  const seen = new Set<string>();
  let characters = CHARACTERS_PER_NAME * Math.max(size, MOST_COMPARED.grid);
  const work = output.length + CHARACTERS_PER_DIMENSION * Object.keys(each ?? {}).length;
  for (let position = 0; position < size; position++) {
    const index = position + 1;
    const values = placeholdersAt(pointOf(spec, position), index, position);
    const name = nameOf(output, index, values);
    if (name === undefined) return false;
    characters -= work + name.length;
    if (characters < 0 || seen.has(name)) return false;
    seen.add(name);
  }
  return true;
}
