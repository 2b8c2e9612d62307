import { posix } from "node:path";
import type { JobSpec } from "../../model/job/spec.ts";
import type { Template } from "../../model/workflow/spec.ts";
import type { Field } from "../syntax/field.ts";

/**
 * With --no-containers a step has only two places of its own: /tmp, and a scratch directory, which stands for the
 * container's working directory. Any other path would be the node's, and shared by all its steps.
 */

const isWithin = (path: string, directory: string): boolean => `${path}/`.startsWith(posix.join(directory, "/"));

function spells(text: string, path: string): boolean {
  const escaped = path.replace(/[^\w/]/g, "\\$&");
  return new RegExp(`(?<![\\w./})-])${escaped}(?![\\w.-])`).test(text);
}

/** Decides where the run's files are. `at` is the template's container. */
export function moveToHost(template: Template, run: JobSpec, workingDir: string | undefined, at: Field): void {
  const text = [...(run.command ?? []), run.script, ...Object.values(run.env ?? {})].join("\n");
  const base = workingDir ?? "/";
  const refuse = (path: string): never =>
    at.fail(`not supported with --no-containers: ${path} would be the node's own; use a path under /tmp`);
  run.privateTmp = true;
  if (base === "/tmp") run.cwd = base;
  else if (base !== "/" && (spells(text, base) || base.includes("{{"))) refuse(`the workingDir ${base}`);

  const { inputFiles = {}, outputs = {}, outputFiles = {} } = template;
  for (const [name, file] of [inputFiles, outputs, outputFiles].flatMap<[string, { path?: string }]>(Object.entries)) {
    if (!file.path?.startsWith("/")) continue;
    const path = posix.normalize(file.path);
    const isInBase = base !== "/tmp" && isWithin(path, base);
    if (isWithin(path, "/tmp") && (base === "/" || !isInBase)) continue;
    const relative = posix.relative(base, path) || ".";
    const top = posix.join(base, relative.split("/")[0] as string);
    const isFound = base !== "/" || text.includes(posix.basename(path)) || text.includes(`.${name}.path`);
    if (!isInBase || !isFound || spells(text, top)) refuse(path);
    file.path = relative;
  }
}
