import { mapTexts, type Tag, tagsIn } from "../../model/expressions/tags.ts";
import { hasTags } from "../../model/expressions/text.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import type { Call, Retry, WorkflowSpec } from "../../model/workflow/spec.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { accepted, each, ignored, readFields, type Table, unsupported } from "../syntax/table.ts";
import { finishWorkflow, type Parameter, resolveParameters } from "../workflow/finish.ts";
import { exitFields } from "./calls.ts";
import { byName, kubernetesOnly } from "./fields.ts";
import { type Library, Linker, reportMissingTemplate, titleOf } from "./linker.ts";
import { type Placement, POD_FIELDS, type Pod, readPlacement, readPodMetadata } from "./pod.ts";
import { readMutexes, readRetry } from "./template.ts";
import { replaceTags } from "./text.ts";
import { readFiles, readParameter } from "./values.ts";

/** A workflow's `spec`, which all four kinds of document have. */

export interface SpecContext {
  context: ReadContext;
  library: Library;
  /** What the document says outside its `spec`. */
  job: JobSpec;
  metadata: Field | undefined;
  uniqueName: boolean;
  /** Its templates are there for others to call. */
  isLibrary: boolean;
}

type Draft = Pod &
  Pick<WorkflowSpec, "onExit" | "parallelism" | "deadlineMs" | "mutexes"> &
  Pick<JobSpec, "priority" | "suspended"> & { retry: Retry; files: Call["files"] };

const SPEC_FIELDS: Table<Draft> = {
  ...accepted("entrypoint templates templateDefaults workflowTemplateRef"),
  arguments: (field) =>
    readFields<Draft>(field, { ...accepted("parameters"), artifacts: (list) => ({ files: readFiles(list) }) }),
  parallelism: (field) => ({ parallelism: field.integer() }),
  activeDeadlineSeconds: (field) => ({ deadlineMs: field.integer() * 1000 }),
  synchronization: (field) => ({ mutexes: readMutexes(field) }),
  retryStrategy: (field) => ({ retry: readRetry(field) }),
  priority: (field) => ({ priority: field.integer() }),
  suspend: (field) => ({ suspended: field.boolean() }),
  podMetadata: readPodMetadata,
  workflowMetadata: (field) =>
    readFields(field, { ...accepted("labels annotations"), labelsFrom: ignored("nothing selects jobs by label") }),
  ...POD_FIELDS,
  dnsConfig: (field) =>
    readFields(field, {
      ...kubernetesOnly("options"),
      ...each("nameservers searches", unsupported("the node's own DNS is used")),
    }),
  ttlStrategy: ignored("an ended job is kept as long as the server's --keep says"),
  imagePullSecrets: ignored("images are pulled with the node's own logins"),
  ...each("archiveLogs artifactGC artifactRepositoryRef", ignored("logs and files are kept in Berth's own store")),
  ...kubernetesOnly("podGC volumeClaimGC podDisruptionBudget podPriority podPriorityClassName hostNetwork dnsPolicy"),
  volumeClaimTemplates: unsupported("volumes that steps share; pass files between them as artifacts"),
  executorPlugins: unsupported("executor plugins"),
  shutdown: unsupported("use `berth cancel`"),
};

/** A parameter such as `{{workflow.scheduledTime}}` is known only when the workflow runs, so its uses get its text. */
function withLateParameters(
  workflow: WorkflowSpec,
  declared: Map<string, Parameter>,
  { params = {} }: ReadContext,
): WorkflowSpec {
  const late = new Map<string, string>();
  const lateText = ({ expression, paths }: Tag): string | undefined => {
    const name = paths.find(
      ([root, kind, key = ""]) => root === "workflow" && kind === "parameters" && late.has(key),
    )?.[2];
    if (name && expression) declared.get(name)?.at.fail(`not supported: tags in ${name}, which an expression uses`);
    return name && late.get(name);
  };
  for (const [name, { value = "" }] of declared) {
    if (hasTags(value) && !Object.hasOwn(params, name)) late.set(name, replaceTags(value, lateText));
  }
  if (late.size === 0) return workflow;
  const { entry, onExit, templates, mutexes } = workflow;
  const [first, last] = [entry, onExit].map(
    (call) => call && { ...call, arguments: { ...Object.fromEntries(late), ...call.arguments } },
  );
  const changed = { entry: first ?? entry, onExit: last, templates, mutexes };
  return { ...workflow, ...mapTexts(changed, (text) => replaceTags(text, lateText)) };
}

/** An application or a queue that is the same for every step is the job's own, so that flags can change it. */
function splitPlacement(placement: Placement): { job: Placement; pod: Placement } {
  const having = (tags: boolean): Placement =>
    Object.fromEntries(Object.entries(placement).filter(([, text]) => hasTags(text) === tags));
  return { job: having(false), pod: having(true) };
}

/** With `isStored`, all its templates are read, and whoever uses them may give the entrypoint and the parameters. */
function readResolved(spec: Field, specContext: SpecContext, isStored: boolean): JobSpec {
  const { context, library, uniqueName } = specContext;
  const linker = new Linker(spec.given("templates"), library, context);
  const draft = readFields<Draft>(spec, { ...SPEC_FIELDS, ...exitFields(linker.callees) });
  const { app, queue, on, needs, security, retry, files, priority, suspended, ...rest } = draft;
  const metadata = spec.given("workflowMetadata")?.over(specContext.metadata) ?? specContext.metadata;
  const placed = splitPlacement({ ...readPlacement(metadata), ...(app && { app }), ...(queue && { queue }) });

  const entrypoint = isStored ? spec.given("entrypoint") : spec.required("entrypoint");
  const first = entrypoint ? linker.callees.named(entrypoint) : "entrypoint";
  const entry = { template: first, line: entrypoint?.line, files };
  if (isStored) for (const template of linker.unused()) linker.callees.named(template.required("name"));
  const pod = { ...placed.pod, on, needs, security };
  const templates = linker.link({ context, pod, retry, defaults: spec.given("templateDefaults") });
  if (!specContext.isLibrary) for (const template of linker.unused()) template.warn("nothing calls this template");

  const listed = byName(spec.given("arguments")?.given("parameters"));
  const declared = new Map([...listed].map(([name, field]) => [name, readParameter(field)]));
  // Argo lets a parameter be given that only the steps mention.
  for (const [name, value] of Object.entries(context.params ?? {})) {
    const isUsed = spec
      .withLocation(() => tagsIn(templates))
      .some(({ paths }) => paths.some((path) => path.join(".") === `workflow.parameters.${name}`));
    if (!declared.has(name) && (isUsed || templates[entry.template]?.inputs?.[name]))
      declared.set(name, { at: spec, value });
  }
  const parameters = isStored ? {} : resolveParameters(declared, spec, context);
  const [labels, annotations] = ["labels", "annotations"].map((key) =>
    metadata?.given(key)?.record((value) => value.text()),
  );
  const workflow = { ...rest, entry, templates, parameters, labels, annotations, uniqueName };
  const job = { ...specContext.job, ...placed.job, priority, ...(suspended && { suspended }) };
  const settled = spec.withLocation(() => withLateParameters(workflow, declared, context));
  return finishWorkflow(job, settled, spec, isStored || linker.isPartial);
}

export function readSpec(own: Field, specContext: SpecContext, isStored = false): JobSpec {
  const reference = own.given("workflowTemplateRef");
  if (!reference) return readResolved(own, specContext, isStored);
  readFields(reference, accepted("name clusterScope"));
  own.given("templates")?.fail("cannot stand beside workflowTemplateRef");
  const base = specContext.library(reference);
  if (base) return readResolved(own.over(base), { ...specContext, isLibrary: true }, isStored);
  reportMissingTemplate(reference, specContext.context);
  readFields(own, { ...SPEC_FIELDS, ...accepted("onExit hooks") });
  const entry = { template: titleOf(reference) };
  return finishWorkflow(specContext.job, { entry, templates: {} }, own, true);
}
