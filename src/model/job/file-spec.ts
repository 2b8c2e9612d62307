import { z } from "zod";
import type { Hash } from "../base/ids.ts";
import { bytes, hash, label, processText } from "../base/names.ts";

const path = processText.min(1).max(4096);

/** A file or a directory in the blob store, as a tar archive. */
export const bundleSchema = z.strictObject({ blob: hash, bytes });

/** A relative path starts at the task's working directory. */
const uploadSchema = z.union([
  bundleSchema.extend({ path }),
  z.strictObject({ path, text: z.string(), mode: z.int().min(0).max(0o777).optional() }),
]);

const downloadSchema = z.strictObject({
  path,
  name: label.optional().describe("Default: the path"),
  text: z.boolean().optional().describe("Bring it back as a workflow's value, not as a file"),
});

export const filesSchema = z.strictObject({
  uploads: z.array(uploadSchema).max(1000).optional().describe("Put in place before the command starts"),
  downloads: z.array(downloadSchema).max(1000).optional().describe("Kept when it has ended"),
  script: z.string().optional().describe("Written to a file, whose path becomes the command's last argument"),
  privateTmp: z.boolean().optional().describe("A /tmp of its own, where the node allows it"),
  keepResult: z.boolean().optional().describe("Bring its standard output back as a workflow's value"),
});

export type Bundle = { blob: Hash; bytes: number };
export type Upload = z.infer<typeof uploadSchema>;
export type Download = z.infer<typeof downloadSchema>;
export type Files = z.infer<typeof filesSchema>;

/** What an attempt's `downloads` and `keepResult` brought back, by name. What was not there is left out. */
export interface TaskOutputs {
  files?: Record<string, Bundle>;
  /** These two hold up to `LIMITS.valueBytes` each, less one final newline. */
  values?: Record<string, string>;
  result?: string;
}
