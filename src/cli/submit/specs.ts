import { isAbsolute, join, resolve } from "node:path";
import type { Berth } from "../../client/berth.ts";
import { InputError } from "../../model/base/refusal.ts";
import { hasPlaceholder, parameterIn, shellScript } from "../../model/job/placeholders.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import { parameterNames, parameterVariable } from "../../model/job/sweep.ts";
import { checkJobSpec, isArray } from "../../model/submission/job-checks.ts";
import { asTyped } from "../input/arguments.ts";
import { given } from "../input/flags.ts";
import type { Submitted } from "../jobs/outcome.ts";
import { jobIds } from "../jobs/selection.ts";
import { warn } from "../terminal/output.ts";
import { inFleets, jobOf, readDocumentFile } from "./documents.ts";
import { type Draft, draftOf, uploadFiles, withUploadFlags } from "./local-files.ts";
import type { JobOptions } from "./options.ts";
import { policyFromFlags } from "./policy-flags.ts";
import { inheritedVariables } from "./submitter.ts";
import { type Entries, readEntries } from "./sweep-flags.ts";

/** The jobs that a command line asks for, checked as far as they can be without a cluster. */
export async function readSpecs(words: string[], options: JobOptions): Promise<Draft[]> {
  const command = asTyped(words);
  const entries = await readEntries(options);
  const bases =
    options.file === undefined ? [fromCommand(command, options)] : await fromFile(options.file, command, options);
  const specs = bases.map((base) => withFlags(inFleets(base, options), options, entries));
  for (const spec of specs) {
    checkJobSpec(spec);
    for (const warning of specWarnings(spec)) warn(warning);
  }
  return Promise.all(specs.map((spec) => withUploadFlags(spec, options)));
}

/** Looks up the jobs that it waits for, uploads its files, submits it, and passes on the server's warnings. */
export async function submitSpec(
  berth: Berth,
  draft: Draft,
  options: Pick<JobOptions, "after" | "afterAny"> = {},
): Promise<Submitted> {
  const after = options.after && (await jobIds(berth, options.after));
  const afterAny = options.afterAny && (await jobIds(berth, options.afterAny));
  const spec = await uploadFiles(berth, draft);
  const { job, warnings, change } = await berth.submit({ ...spec, ...given({ after, afterAny }) });
  for (const warning of warnings) warn(warning);
  return { ...job, warnings, change, url: berth.serviceUrl(job) };
}

export function specWarnings(spec: JobSpec): string[] {
  return [...scriptWarnings(spec), ...variableWarnings(spec)];
}

/** Every task would get the braces, and the sweep would run one point many times. */
function variableWarnings(spec: JobSpec): string[] {
  const names = parameterNames(spec);
  return Object.entries(names.length > 0 ? (spec.env ?? {}) : {}).flatMap(([variable, value]) => {
    const name = parameterIn(value, names);
    if (name === undefined) return [];
    return `{${name}} is not replaced in the variable ${variable}; each task has it in ${parameterVariable(name)}`;
  });
}

function scriptWarnings(spec: JobSpec): string[] {
  const script = isArray(spec) ? shellScript(spec.command ?? []) : "";
  // A grid's values were typed along with the script. A table's may be anyone's.
  const column = parameterIn(script, spec.table?.columns ?? []);
  const advice = (placeholder: string, variable: string): string[] => [
    `a shell reads what replaces ${placeholder} in its script as code; write "$${variable}" there instead`,
  ];
  if (column !== undefined) return advice(`{${column}}`, parameterVariable(column));
  const hasItems = spec.items !== undefined || spec.array !== undefined;
  return hasItems && hasPlaceholder(script) ? advice("{}", "BERTH_ITEM") : [];
}

function fromCommand(command: string[], options: JobOptions): JobSpec {
  if (options.param) throw new InputError("--param is for a workflow's file; --env sets a command's variable");
  // The submitter's PATH and directory mean nothing inside an image.
  if (options.image) return { container: { image: options.image }, ...(command.length > 0 && { command }) };
  if (command.length === 0) throw new InputError("say what to run: -- COMMAND [ARGUMENT...], or -f FILE");
  const env = options.cleanEnv ? {} : inheritedVariables();
  return options.scratch || options.upload || options.cwd !== undefined
    ? { command, env }
    : { command, env, cwd: absolute(".") };
}

async function fromFile(path: string, command: string[], options: JobOptions): Promise<JobSpec[]> {
  if (command.length > 0) throw new InputError("give either a command or -f FILE, not both");
  const { documents, warnings } = await readDocumentFile(path, options);
  for (const warning of warnings) warn(warning);
  // Templates that come with a workflow are there for it to call. One that comes alone is run.
  const others = documents.filter(({ type }) => type !== "template");
  return (others.length > 0 ? others : documents).map((document) => {
    const spec = document.type === "template" ? document.spec : jobOf(document);
    if (spec) return draftOf(spec, document, path);
    if (document.type === "template") throw new InputError(`${document.problem}; \`berth apply -f\` stores a template`);
    throw new InputError(`${path} has a document of type ${document.type}, which is no job; use \`berth apply -f\``);
  });
}

function withFlags(base: JobSpec, options: JobOptions, entries: Entries | undefined): JobSpec {
  const { name, queue, app, priority, reservation, cpus, memory, exclusive, nodes } = options;
  const cwd = options.scratch ? undefined : options.cwd === undefined ? base.cwd : absolute(options.cwd);
  const { container, secretEnv } = base;
  const secrets = Object.entries(secretEnv ?? {}).filter(([name]) => !Object.hasOwn(options.env ?? {}, name));
  return {
    ...base,
    ...given({ name, queue, app, priority, reservation, cpus, memory, exclusive, nodes }),
    ...policyFromFlags(options),
    ...given({ startAt: options.start, verify: options.verify, verifyShare: options.verifyShare }),
    ...(options.download && { downloads: [...(base.downloads ?? []), ...options.download.map((path) => ({ path }))] }),
    ...(options.gpus && { gpuModels: undefined, ...options.gpus }),
    ...entries,
    ...(options.each && { each: { ...base.each, ...options.each } }),
    ...(options.tag && { tags: { ...base.tags, ...options.tag } }),
    ...(options.on && { on: { ...base.on, ...options.on } }),
    ...(options.resource && { resources: { ...base.resources, ...options.resource } }),
    ...(options.env && { env: { ...base.env, ...options.env } }),
    ...(secretEnv && { secretEnv: Object.fromEntries(secrets) }),
    ...(container && (cwd || options.scratch) && { container: { ...container, workingDir: undefined } }),
    ...(options.output !== undefined && { output: outputPattern(options.output, cwd) }),
    cwd,
  };
}

/** A scratch directory is removed, and a file of output would go with it. So that file goes where the submitter is. */
function outputPattern(pattern: string, cwd: string | undefined): string {
  return cwd !== undefined || isAbsolute(pattern) ? pattern : join(absolute(".").replaceAll("%", "%%"), pattern);
}

function absolute(path: string): string {
  try {
    return isAbsolute(path) ? path : resolve(path);
  } catch {
    throw new InputError("the current directory no longer exists; move to another, or use --cwd or --scratch");
  }
}
