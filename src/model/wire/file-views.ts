import { z } from "zod";
import { bundleSchema } from "../job/file-spec.ts";
import { missingViewSchema } from "./views.ts";

const taskFilesSchema = z.object({
  index: z.int(),
  name: z.string().nullable().describe("That of a workflow's step"),
  attempt: z.int(),
  files: z.record(z.string(), bundleSchema),
  missing: z.array(missingViewSchema).describe("Files that are not stored, or of which `files` has only a part"),
});

export const filesPageSchema = z.object({
  tasks: z.array(taskFilesSchema).describe("In the order that they ended. A task's later attempt replaces its earlier"),
  next: z.int().nullable().describe("The `after` of the next page"),
});

export const uploadStatusSchema = z.object({
  stored: z.boolean().describe("Whether your next job may refer to it"),
  proof: z.string().optional().describe("Lets you use it as the base of a delta, for as long as the server has it"),
});

export type TaskFiles = z.infer<typeof taskFilesSchema>;
export type FilesPage = z.infer<typeof filesPageSchema>;
export type UploadStatus = z.infer<typeof uploadStatusSchema>;
