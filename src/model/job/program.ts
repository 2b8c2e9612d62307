import { hasTags } from "../expressions/text.ts";
import type { WorkflowSpec } from "../workflow/spec.ts";
import type { Upload } from "./file-spec.ts";
import { type JobSpec, jobSpecSchema } from "./spec.ts";

const MOST_SAMPLES = 100;

/** What says nothing about whether a run would be admitted, or could be placed. */
const PARTICULARS = [
  "command",
  "script",
  "batch",
  "env",
  "cwd",
  "output",
  "uploads",
  "downloads",
  "app",
  "name",
  "items",
  "table",
  "each",
  "array",
];

export function programOf(spec: JobSpec, workflow: WorkflowSpec): Program {
  const { name: _n, queue: _q, app: _a, after: _f, afterAny: _y, afterFailure: _l, startAt: _s, ...rest } = spec;
  const { workflow: _w, schedule: _c, suspended: _u, ...defaults } = rest;
  return { ...workflow, defaults };
}

/** A run's own fields over its workflow's. Variables, labels and files add up. */
export function withDefaults(run: JobSpec, defaults: JobSpec): JobSpec {
  const spec = { ...defaults, ...run };
  for (const field of ["env", "on", "tags"] as const)
    if (defaults[field]) spec[field] = { ...defaults[field], ...run[field] };
  if (defaults.secretEnv) {
    // On a node, a secret wins over a plain value of the same name.
    const inherited = Object.entries(defaults.secretEnv).filter(([name]) => !Object.hasOwn(run.env ?? {}, name));
    spec.secretEnv = { ...Object.fromEntries(inherited), ...run.secretEnv };
  }
  if (defaults.uploads) spec.uploads = [...defaults.uploads, ...(run.uploads ?? [])];
  if (defaults.downloads) spec.downloads = [...defaults.downloads, ...(run.downloads ?? [])];
  return spec;
}

/** All that a job refers to, in its steps too. */
export function uploadsOf({ uploads = [], workflow }: JobSpec): Upload[] {
  const runs = Object.values(workflow?.templates ?? {}).map(({ run }) => run as JobSpec | undefined);
  return [...uploads, ...runs.flatMap((run) => run?.uploads ?? [])];
}

/** One run of each kind, named after its template, with just the fields that are known beforehand. */
export function sampleRuns({ templates, defaults }: Program): JobSpec[] {
  const samples = new Map<string, JobSpec>();
  for (const [name, { run }] of Object.entries(templates)) {
    if (!run || samples.size === MOST_SAMPLES) continue;
    const general = Object.entries(run).filter(([field]) => !PARTICULARS.includes(field));
    const key = JSON.stringify(general);
    if (samples.has(key)) continue;
    const known = general.filter(([, value]) => !hasTags(JSON.stringify(value) ?? ""));
    samples.set(key, withDefaults({ ...jobSpecSchema.safeParse(Object.fromEntries(known)).data, name }, defaults));
  }
  return [...samples.values()];
}

/** What a workflow's job has for a payload. `defaults` are the job's own fields, which lie under each run's. */
export interface Program extends WorkflowSpec {
  defaults: JobSpec;
}
