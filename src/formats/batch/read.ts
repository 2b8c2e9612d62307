import type { JobSpec } from "../../model/job-spec.ts";
import type { ReadContext } from "../context.ts";
import { readLoadLeveler } from "../loadleveler/job.ts";
import { readSlurm } from "../slurm/job.ts";
import type { Source } from "../syntax/source.ts";
import { absolutePath, nameAfter } from "./text.ts";

/** The job of a Slurm or LoadLeveler script. Undefined for a file that is neither. */
export function readBatchScript(text: string, source: Source, context: ReadContext): JobSpec | undefined {
  // YAML may hold a script, directives and all.
  if (!text.startsWith("#!") && /^ *"?(type|kind)"? *:/m.test(text)) return undefined;
  const isLoadLeveler = /^[ \t]*#[ \t]*@[ \t]*(queue\b|(job_name|job_type|wall_clock_limit|output)[ \t]*=)/im.test(
    text,
  );
  const isSlurm = (isLoadLeveler ? /^#SBATCH/m : /^[ \t]*#SBATCH/m).test(text);
  if (!isSlurm && !isLoadLeveler) return undefined;
  if (context.image) source.fail(1, "a batch script runs on the node itself, not in an image");
  if (!isSlurm) return readLoadLeveler(text, source, context);
  const path = context.submitter && absolutePath(context.fileName, context);
  return readSlurm({ text, name: nameAfter(context.fileName), path, arguments: [] }, source, context).spec;
}
