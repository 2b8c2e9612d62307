import { posix } from "node:path";
import type { Bundle, Upload } from "../../model/job/file-spec.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import { cannotRun, type ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { readFields } from "../syntax/table.ts";

/** A file or a directory that must be uploaded before its job is submitted. */
export interface LocalFile {
  /** As it is written: absolute, under `~/`, or relative to the directory of the file that names it. */
  local: string;
  /** Where the task finds it. */
  path: string;
  /** In a workflow, the one template that gets it. Default: all. */
  template?: string;
  /** False if ignored files are sent too. */
  ignore?: boolean;
}

/** A path inside the file's directory keeps its place, and any other only its last name. */
export function defaultPlace(local: string): string {
  const path = posix.normalize(local).replace(/(?<=.)\/$/, "");
  return /^(\/|~(\/|$)|\.\.(\/|$))/.test(path) ? posix.basename(path) : path;
}

function readLocalFile(field: Field, context: ReadContext): LocalFile {
  const [first, second, third] = field.kind === "map" ? [] : field.text().trim().split(":");
  const { local, path } =
    field.kind === "map"
      ? readFields<LocalFile>(field, {
          local_path: (part) => ({ local: part.text() }),
          path: (part) => ({ path: part.text() }),
        })
      : { local: first, path: second };
  if (!local || path === "" || third !== undefined)
    return field.fail("write LOCAL, LOCAL:PATH, or local_path and path");
  const place = path ?? defaultPlace(local);
  if (place === ".." || place === "~") field.fail(`say where ${local} goes, as in ${local}:NAME`);
  if (place.startsWith("~"))
    cannotRun(field, context, `not supported: ${place}; a task's home is not its own, so give another path`);
  return { local, path: place };
}

/** What `files` lists. */
export function readLocalFiles(whole: Field, context: ReadContext): LocalFile[] {
  return (whole.given("files")?.items() ?? []).map((field) => readLocalFile(field, context));
}

/** The job, with a file that has now been uploaded. */
export function withUpload(spec: JobSpec, { path, template: name }: LocalFile, bundle: Bundle): JobSpec {
  const added = <T extends { uploads?: unknown }>(run: T): T => ({
    ...run,
    uploads: [...((run.uploads ?? []) as Upload[]), { ...bundle, path }],
  });
  const { workflow } = spec;
  if (name === undefined || !workflow) return added(spec);
  const template = workflow.templates[name];
  const templates = { ...workflow.templates, [name]: { ...template, run: added(template?.run ?? {}) } };
  return { ...spec, workflow: { ...workflow, templates } };
}
