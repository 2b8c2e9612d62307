import type { JobSpec } from "../../model/job/spec.ts";
import type { Template } from "../../model/workflow/spec.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { accepted, each, ignored, readFields, type Table, unsupported } from "../syntax/table.ts";
import { kubernetesOnly } from "./fields.ts";
import { moveToHost } from "./host.ts";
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
