import { z } from "zod";
import { LIMITS } from "../base/limits.ts";
import { count, label, processText } from "../base/names.ts";

const filePattern = processText.min(1);

/** What a node needs to run a job as Slurm or LoadLeveler would. Only the launcher reads it. */
export const batchSchema = z.strictObject({
  system: z.enum(["slurm", "loadleveler"]).describe("Whose variables the job gets"),
  host: label.describe("Where it was submitted"),
  script: z.string().optional().describe("Written to a file, whose path follows the first group's command"),
  path: processText.optional().describe("Where the script was read from. Like `comment`, only for showing"),
  comment: processText.optional(),
  arguments: z.array(processText).optional().describe("They follow the script's path"),
  input: filePattern.optional().describe("Like `error` and the job's `output`, a pattern as Slurm writes them"),
  error: filePattern.optional().describe("Default: the errors go with the output"),
  append: z.boolean().optional().describe("Keep what those files hold"),
  tasksPerNode: z.array(count.min(1)).min(1).max(LIMITS.nodesPerGang).describe("The processes that it may start"),
  warns: z.enum(["script", "steps"]).optional().describe("Who gets the job's warning signal. Default: both"),
  member: z
    .strictObject({ job: label, index: label })
    .optional()
    .describe("For a workflow's run: the workflow's id, and the array index or step number that it stands for"),
});

export type Batch = z.infer<typeof batchSchema>;
