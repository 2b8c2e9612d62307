import type { Batch } from "../model/job/batch-spec.ts";
import type { JobSpec } from "../model/job/spec.ts";
import { absolutePath, nameAfter } from "./batch/values.ts";
import { readLoadLeveler } from "./loadleveler/job.ts";
import { readSlurm } from "./slurm/job.ts";
import type { ReadContext } from "./syntax/context.ts";
import type { Source } from "./syntax/source.ts";

const LOADLEVELER = /^[ \t]*#[ \t]*@[ \t]*(queue\b|(job_name|job_type|wall_clock_limit|output)[ \t]*=)/im;

/** Whose directives a file has, if it is a batch script. */
export function batchSystemOf(text: string): Batch["system"] | undefined {
  // YAML may hold a script, directives and all.
  if (!text.startsWith("#!") && /^ *"?(type|kind)"? *:/m.test(text)) return undefined;
  if (/^#SBATCH/m.test(text)) return "slurm";
  if (LOADLEVELER.test(text)) return "loadleveler";
  return /^[ \t]+#SBATCH/m.test(text) ? "slurm" : undefined;
}

export function readBatchScript(system: Batch["system"], text: string, source: Source, context: ReadContext): JobSpec {
  if (context.image) source.fail(1, "a batch script runs on the node itself, not in an image");
  if (system === "loadleveler") return readLoadLeveler(text, source, context);
  const path = context.submitter && absolutePath(context.fileName, context);
  return readSlurm({ text, name: nameAfter(context.fileName), path, arguments: [] }, source, context).spec;
}
