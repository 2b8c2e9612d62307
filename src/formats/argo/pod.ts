import { hasTags } from "../../model/expressions/text.ts";
import type { Container } from "../../model/job/environment-spec.ts";
import type { JobSpec, Needs } from "../../model/job/spec.ts";
import type { Field } from "../syntax/field.ts";
import { accepted, each, ignored, readFields, type Table, unsupported } from "../syntax/table.ts";
import { kubernetesOnly } from "./fields.ts";
import { textAsExpression } from "./text.ts";

/** What a workflow says of all its pods, and a template of its own. */

export type Placement = Pick<JobSpec, "app" | "queue">;
export type Security = Pick<Container, "user" | "privileged">;
export type Pod = Placement & { on: Needs["on"]; needs: Needs; security: Security };

const YUNIKORN = "yunikorn.apache.org/";
const ARCHITECTURES: Record<string, string> = { amd64: "x86", 386: "x86", arm64: "arm" };
const QUANTITY = /^(\d{1,20}(?:\.\d*)?|\.\d+)(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,2}))?$/;

/** The sources are YuniKorn's, in its order. */
export function readPlacement(metadata: Field | undefined): Placement {
  const [labels, annotations] = [metadata?.given("labels"), metadata?.given("annotations")];
  const first = (key: string, ...others: string[]): string | undefined =>
    [labels?.given(YUNIKORN + key), annotations?.given(YUNIKORN + key), ...others.map((other) => labels?.given(other))]
      .map((field) => field?.text())
      .find(Boolean);
  annotations?.given(`${YUNIKORN}task-groups`)?.fail("not supported: gangs of steps");
  const [app, queue] = [first("app-id", "applicationId", "spark-app-selector"), first("queue", "queue")];
  return { ...(app && { app }), ...(queue && { queue }) };
}

export function readPodMetadata(field: Field): Placement {
  readFields(field, accepted("labels annotations"));
  return readPlacement(field);
}

function quantity(field: Field): number {
  const text = field.text().trim();
  if (hasTags(text)) field.fail("not supported: an amount that depends on a parameter");
  const [, digits, binary, decimal, exponent = "0"] =
    QUANTITY.exec(text) ?? field.fail(`${JSON.stringify(text)} is not a quantity; write it like 2, 500m or 4Gi`);
  if (binary) return Number(digits) * 1024 ** ("KMGTPE".indexOf(binary) + 1);
  return Number(`${digits}e${decimal ? 3 * ("num kMGTPE".indexOf(decimal) - 3) : exponent}`);
}

/** CPUs are booked as requested. Memory that is booked is a hard limit, so only a limit can say how much. */
export function readResources(whole: Field): Needs {
  readFields(whole, { ...accepted("requests limits"), claims: unsupported("Kubernetes's resource claims") });
  const [requests, limits] = [whole.given("requests"), whole.given("limits")];
  const needs: Needs = {};
  for (const field of (requests?.over(limits) ?? limits)?.entries() ?? []) {
    const limit = limits?.given(field.name);
    if (field.name === "cpu") needs.cpus = Math.max(0.001, quantity(field));
    else if (field.name === "memory" && limit) needs.memory = Math.ceil(quantity(limit));
    else if (field.name === "memory")
      field.warn("ignored: booked memory is a hard limit here, so give it under limits");
    else if (field.name === "ephemeral-storage") field.warn("ignored: disk space is not counted");
    else if (/^(nvidia|amd)\.com\/gpu$/.test(field.name)) needs.gpus = quantity(field);
    else needs.resources = { ...needs.resources, [field.name]: quantity(field) };
  }
  return needs;
}

function readNodeSelector(selector: Field): Needs["on"] {
  const labels = selector.entries().flatMap((field): [string, string][] => {
    const [known, value] = [/^(?:beta\.)?kubernetes\.io\/(os|arch|hostname)$/.exec(field.name)?.[1], field.text()];
    if (known === "os") return value === "linux" ? [] : field.fail("not supported: nodes that do not run Linux");
    if (known !== "arch") return [[known ?? field.name, value]];
    if (!hasTags(value))
      return [[known, Object.hasOwn(ARCHITECTURES, value) ? (ARCHITECTURES[value] as string) : value]];
    const arch = field.withLocation(() => textAsExpression(value));
    return [[known, `{{=${JSON.stringify(ARCHITECTURES)}[${arch}] ?? ${arch}}}`]];
  });
  return Object.fromEntries(labels);
}

function readAffinity(affinity: Field): undefined {
  for (const kind of affinity.entries()) {
    kind.given("requiredDuringSchedulingIgnoredDuringExecution")?.fail("not supported: affinity; use nodeSelector");
  }
  affinity.warn("ignored: preferences among nodes are not followed");
}

export function readSecurity(whole: Field): Security {
  const { user, group, privileged } = readFields<{ user: number; group: number; privileged: boolean }>(whole, {
    runAsUser: (field) => ({ user: field.integer() }),
    runAsGroup: (field) => ({ group: field.integer() }),
    privileged: (field) => ({ privileged: field.boolean() }),
    capabilities: (field) =>
      field.given("add")?.fail("not supported: further capabilities") ?? ignored("none is dropped")(field),
    ...each("sysctls supplementalGroups", unsupported("the container runtime's own settings apply")),
    ...each(
      "runAsNonRoot readOnlyRootFilesystem allowPrivilegeEscalation seccompProfile appArmorProfile seLinuxOptions procMount",
      ignored("the container runtime's own confinement applies"),
    ),
    ...kubernetesOnly("fsGroup fsGroupChangePolicy supplementalGroupsPolicy seLinuxChangePolicy windowsOptions"),
  });
  if (user === undefined && group !== undefined) whole.fail("not supported: runAsGroup without runAsUser");
  return {
    ...(user !== undefined && { user: group === undefined ? `${user}` : `${user}:${group}` }),
    ...(privileged && { privileged }),
  };
}

export const POD_FIELDS: Table<Pod> = {
  nodeSelector: (field) => ({ on: readNodeSelector(field) }),
  affinity: readAffinity,
  podResources: (field) => ({ needs: readResources(field) }),
  securityContext: (field) => ({ security: readSecurity(field) }),
  ...accepted("schedulerName"),
  ...kubernetesOnly("tolerations serviceAccountName automountServiceAccountToken executor"),
  metrics: ignored("a workflow's own metrics are not published"),
  volumes: unsupported("Kubernetes's volumes; pass files between steps as artifacts"),
  podSpecPatch: unsupported("patches of a Kubernetes pod; give resources and env in the container"),
  ...each("hostAliases resourceClaims", unsupported("it needs Kubernetes")),
};
