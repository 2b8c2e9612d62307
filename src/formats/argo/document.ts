import type { JobSpec } from "../../model/job/spec.ts";
import type { ScheduleSpec } from "../../model/schedule/spec.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { FileError } from "../syntax/source.ts";
import { accepted, each, ignored, readFields, type Table } from "../syntax/table.ts";
import { checkSchedule } from "../task/schedule.ts";
import { oneOf, texts } from "./fields.ts";
import { type Library, TEMPLATE_KINDS } from "./linker.ts";
import { readSpec, type SpecContext } from "./spec.ts";
import { readExpression } from "./text.ts";

/** A WorkflowTemplate or a ClusterWorkflowTemplate, which is stored as it is written. */
export interface TemplateDocument {
  type: "template";
  name: string;
  clusterScope: boolean;
  text: string;
  /** The names of the templates in it. */
  templates: string[];
  /** What running it comes to, or else why it cannot be run by itself. */
  spec?: JobSpec;
  problem?: string;
}

export const ARGO_KINDS = ["Workflow", "CronWorkflow", ...TEMPLATE_KINDS];

const METADATA_FIELDS = accepted(
  "name generateName namespace labels annotations uid resourceVersion generation creationTimestamp managedFields selfLink ownerReferences finalizers",
);

const CRON_FIELDS: Table<ScheduleSpec & { suspended: boolean }> = {
  ...accepted("workflowSpec workflowMetadata"),
  schedules: (field) => ({ cron: texts(field) }),
  schedule: (field) => (field.text() === "" ? {} : { cron: [field.text()] }),
  timezone: (field) => ({ timeZone: field.text() }),
  concurrencyPolicy: (field) => ({
    overlap: oneOf<ScheduleSpec["overlap"]>(field, { Allow: "allow", Forbid: "skip", Replace: "replace" }),
  }),
  startingDeadlineSeconds: (field) => ({ catchUpMs: field.integer() * 1000 }),
  suspend: (field) => ({ suspended: field.boolean() }),
  when: (field) => ({ when: field.text() }),
  stopStrategy: (field) =>
    readFields<ScheduleSpec>(field, { expression: (expression) => ({ until: readExpression(expression) }) }),
  ...each(
    "successfulJobsHistoryLimit failedJobsHistoryLimit",
    ignored("an ended job is kept as long as the server's --keep says"),
  ),
};

function readCron(spec: Field, specContext: SpecContext): JobSpec {
  const { suspended, cron, ...rest } = readFields(spec, CRON_FIELDS);
  if (!cron) return spec.fail('the field "schedules" is missing');
  const schedule = checkSchedule({ overlap: "allow", catchUpMs: 0, cron, ...rest }, spec);
  const workflow = spec.required("workflowSpec");
  if (workflow.given("suspend")?.boolean())
    workflow.required("suspend").fail("not supported: in each run of a schedule");
  const metadata = spec.given("workflowMetadata")?.over(specContext.metadata) ?? specContext.metadata;
  const job = { ...specContext.job, schedule, suspended };
  return readSpec(workflow, { ...specContext, metadata, uniqueName: true, job });
}

/** What is missing for running a template is no fault in one that is only stored. */
function asJob(spec: Field, specContext: SpecContext): Pick<TemplateDocument, "spec" | "problem"> {
  const context = { ...specContext.context, checkOnly: false };
  try {
    return { spec: readSpec(spec, { ...specContext, context, uniqueName: true }) };
  } catch (error) {
    if (error instanceof FileError) return { problem: error.message };
    throw error;
  }
}

/** `text` is the document's own part of the file. */
export function readArgo(
  whole: Field,
  text: string,
  library: Library,
  context: ReadContext,
): { type: "workflow"; spec: JobSpec } | TemplateDocument {
  readFields(whole, { ...accepted("apiVersion kind metadata spec"), status: ignored("it is from an earlier run") });
  const version = whole.required("apiVersion");
  if (version.text() !== "argoproj.io/v1alpha1") version.fail("not supported: only argoproj.io/v1alpha1 is");
  const [kind, metadata, spec] = [whole.required("kind").text(), whole.required("metadata"), whole.required("spec")];
  readFields(metadata, METADATA_FIELDS);
  const isLibrary = TEMPLATE_KINDS.includes(kind);
  const prefix = isLibrary || metadata.given("name") ? undefined : metadata.given("generateName");
  const name = prefix?.text().replace(/-$/, "") ?? metadata.required("name").text();
  const namespace = metadata.given("namespace")?.text();
  const job = { name, ...(namespace && { tags: { namespace } }) };
  const specContext = { context, library, job, metadata, uniqueName: prefix !== undefined, isLibrary };
  if (kind === "Workflow") return { type: "workflow", spec: readSpec(spec, specContext) };
  if (kind === "CronWorkflow") return { type: "workflow", spec: readCron(spec, specContext) };

  // What it refers to may be stored after it.
  const alone = { ...context, checkOnly: true, templates: undefined, params: undefined };
  readSpec(spec, { ...specContext, context: alone }, true);
  const templates = (spec.given("templates")?.items() ?? []).map((template) => template.required("name").text());
  const clusterScope = kind !== "WorkflowTemplate";
  return { type: "template", name, clusterScope, text, templates, ...asJob(spec, specContext) };
}
