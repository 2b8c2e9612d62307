import { posix } from "node:path";
import type { JobSpec } from "../../model/job/spec.ts";
import type { Template } from "../../model/workflow/spec.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { accepted, each, ignored, readFields, type Table, unsupported } from "../syntax/table.ts";
import { kubernetesOnly } from "./fields.ts";
import { type Pod, readResources, readSecurity } from "./pod.ts";
import { environmentOf, expandArgument, readVariables } from "./variables.ts";

type Draft = Pick<Pod, "needs" | "security"> & { workingDir: string };

const CONTAINER_FIELDS: Table<Draft> = {
  ...accepted("name image command args env"),
  workingDir: (field) => ({ workingDir: field.text().replace(/(?<=[^/])\/+$/, "") }),
  resources: (field) => ({ needs: readResources(field) }),
  securityContext: (field) => ({ security: readSecurity(field) }),
  imagePullPolicy: ignored("an image is pulled if the node lacks it"),
  ...kubernetesOnly("ports readinessProbe terminationMessagePath terminationMessagePolicy resizePolicy"),
  ...each("volumeMounts volumeDevices", unsupported("Kubernetes's volumes; pass files between steps as artifacts")),
  envFrom: unsupported("it needs Kubernetes; list each variable under env"),
  ...each("livenessProbe startupProbe lifecycle restartPolicy", unsupported("a step's command runs once, to its end")),
  ...each("stdin stdinOnce tty", unsupported("a step has no terminal")),
};

/** A set of one container is that container. */
export function onlyContainer(set: Field): Field {
  readFields(set, {
    ...accepted("containers"),
    volumeMounts: CONTAINER_FIELDS.volumeMounts as Table<unknown>[string],
    retryStrategy: unsupported("retries inside a pod; give the template a retryStrategy"),
  });
  const [only = set.fail("it has no container"), second] = set.required("containers").items();
  return second ? set.fail("not supported: several containers in one pod; make each a step") : only;
}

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
function moveToHost(template: Template, run: JobSpec, workingDir: string | undefined, at: Field): void {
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

/** Gives the template its run, from a `container` or a `script`. */
export function addRun(template: Template, whole: Field, pod: Partial<Pod>, context: ReadContext): void {
  const isScript = whole.name === "script";
  const { needs, security, workingDir } = readFields<Draft>(whole, {
    ...CONTAINER_FIELDS,
    ...(isScript && accepted("source")),
  });
  const variables = readVariables(whole.given("env"));
  const words = (key: string): string[] =>
    (whole.given(key)?.items() ?? []).map((word) => expandArgument(word, variables));
  const [program, image] = [words("command"), whole.required("image")];
  const command = [...program, ...words("args")];
  const { needs: podNeeds, security: podSecurity, ...placement } = pod;
  const run: JobSpec = { ...placement, ...needs, ...podNeeds, ...environmentOf(variables, whole) };
  if (command.length > 0) run.command = command;
  if (isScript) run.script = whole.required("source").text();
  const account = { ...podSecurity, ...security };

  if (!context.noContainers) {
    const entrypoint = program.length > 0 ? [] : undefined;
    run.container = { image: context.image ?? image.text().trim(), entrypoint, workingDir, ...account };
  } else {
    if (program.length === 0) image.fail("not supported with --no-containers: an image's own command; add command");
    if (account.user) whole.warn("runAsUser is ignored: outside a container, the agent chooses the account");
    moveToHost(template, run, workingDir, whole);
  }
  template.run = run;
}
