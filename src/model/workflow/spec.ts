import { z } from "zod";
import { durationMs, label } from "../base/names.ts";

/**
 * A workflow as the engine takes it, whichever format it was written in. Templates say what to do, and calls say when
 * and with what. Every `text` may hold `{{a.reference}}` and `{{=an expression}}`: see expressions/text.ts.
 */

const text = z.string();
const texts = z.record(label, text);
const line = z.int().min(1).optional().describe("In its file, for messages");
const limit = z.int().min(1).optional();

/** `from` is text that comes to one reference to a file, such as `{{steps.build.outputs.artifacts.binary}}`. */
const fileSource = z.union([z.strictObject({ from: text }), z.strictObject({ text })]);

const invocation = z.strictObject({
  template: label,
  line,
  arguments: texts.optional(),
  files: z.record(label, fileSource).optional(),
});

const loop = z.union([
  z.strictObject({ items: z.array(z.unknown()).describe("Their strings are text") }),
  z.strictObject({ list: text.describe("Comes to a JSON array") }),
  z.strictObject({ start: text.optional(), end: text.optional(), count: text.optional(), format: text.optional() }),
]);

const handler = invocation.extend({ name: label.optional().describe("Default: onExit"), when: text.optional() });

const call = invocation.extend({
  name: label,
  depends: z.string().optional().describe("In a graph: a && (b.Failed || !c.Skipped)"),
  when: text.optional(),
  loop: loop.optional(),
  continueOn: z.array(z.enum(["Failed", "Error"])).optional(),
  onExit: handler.optional(),
});

const retry = z.strictObject({
  limit: text.optional().describe("Default: none"),
  on: z.array(z.enum(["Failed", "Error"])),
  when: text.optional().describe("It sees `lastRetry`"),
  backoff: z
    .strictObject({ duration: text, factor: text.optional(), cap: text.optional(), maxDuration: text.optional() })
    .optional(),
});

/** A run's come from `path`, a pause's from whoever resumes it, and any other's from `value`. */
const output = z.strictObject({
  path: text.optional(),
  value: text.optional(),
  default: text.optional(),
  global: label.optional().describe("Also its name in `workflow.outputs.parameters`"),
});

const outputFile = z.strictObject({
  path: text.optional(),
  from: text.optional(),
  optional: z.boolean().optional(),
  global: label.optional(),
});

const template = z.strictObject({
  line,
  inputs: z.record(label, z.strictObject({ default: text.optional(), enum: z.array(text).optional() })).optional(),
  inputFiles: z
    .record(label, z.strictObject({ path: text, default: fileSource, optional: z.boolean() }).partial())
    .optional(),
  outputs: z.record(label, output).optional(),
  outputFiles: z.record(label, outputFile).optional(),
  retry: retry.optional(),
  mutexes: z.array(text).max(100).optional().describe("Shared by all of one user's workflows"),

  run: z.record(z.string(), z.unknown()).optional().describe("A job's specification, whose strings are text"),
  timeLimit: text.optional().describe("For a run, from its start. A duration as Go writes it, or seconds"),
  timeout: text.optional().describe("For a run, counting its wait for a node too"),
  pause: z.strictObject({ duration: text.optional().describe("Default: until it is resumed") }).optional(),
  stages: z.array(z.array(call)).optional().describe("One after another; the calls of each go together"),
  graph: z.array(call).optional(),
  targets: text.optional().describe("The graph's calls to reach, with spaces between. Default: all"),
  parallelism: limit.describe("Of its own calls"),
  failFast: z.boolean().optional().describe("Start none of its calls once one has failed"),
});

export const workflowSchema = z.strictObject({
  entry: invocation.describe("Its inputs default to the workflow's parameters"),
  onExit: handler.optional(),
  templates: z.record(label, template),
  parameters: z.record(label, z.string()).optional(),
  labels: z.record(z.string(), z.string()).optional(),
  annotations: z.record(z.string(), z.string()).optional(),
  uniqueName: z.boolean().optional().describe("Whether `workflow.name` ends in the job's id"),
  parallelism: limit.describe("Of its runs"),
  deadlineMs: durationMs.optional(),
  mutexes: z.array(text).max(100).optional(),
});

export type WorkflowSpec = z.infer<typeof workflowSchema>;
export type Template = z.infer<typeof template>;
export type Call = z.infer<typeof call>;
export type Loop = z.infer<typeof loop>;
export type Retry = z.infer<typeof retry>;
export type FileSource = z.infer<typeof fileSource>;
