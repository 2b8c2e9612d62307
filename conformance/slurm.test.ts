import { expect, test } from "vitest";
import { clock, size } from "../src/cli/slurm/notation.ts";
import { countIndices, IndexMap, parseRanges } from "../src/model/base/ranges.ts";
import type { JobSpec } from "../src/model/job/spec.ts";
import { refusal, specOf } from "../test/formats/read.ts";
import { readShared } from "./shared.ts";

/** What Slurm 22.05 was seen to make of each value of --time, --mem and --array. */
const OBSERVED = [
  ...readShared("reference/slurm.md")
    .toString()
    .matchAll(/^(--\S+) => +(\S+)/gm),
].map(([, option = "", outcome = ""]) => [option, outcome] as const);

/** They pass that Slurm's MaxArraySize, and Berth allows more. */
const ACCEPTED_HERE = ["--array=0-1001", "--array=1001"];

function indicesOf(text: string): number[] {
  const ranges = parseRanges(text);
  return Array.from({ length: countIndices(ranges) }, (_, position) => new IndexMap(ranges).indexAt(position));
}

test("the observations were found", () => expect(OBSERVED.length).toBeGreaterThan(50));

test.each(OBSERVED.filter(([option]) => !ACCEPTED_HERE.includes(option)))("%s gives %s", (option, outcome) => {
  const script = `#!/bin/sh\n#SBATCH ${option}\n`;
  const [key, value = ""] = outcome.split("=");
  if (key === "rc") return expect(refusal(script)).toMatch(/^f\.yml:2: --/);
  const spec = specOf(script) as JobSpec;
  if (key === "TimeLimit") return expect(clock(spec.timeLimitMs ?? null)).toBe(value);
  if (key !== "ArrayTaskId") return expect(size(spec.memory)).toBe(value);
  const [indices = "", limit] = value.split("%");
  expect([indicesOf(spec.array ?? ""), spec.maxParallel?.toString()]).toEqual([indicesOf(indices), limit]);
});
