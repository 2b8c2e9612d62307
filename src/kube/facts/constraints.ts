import type {
  V1LabelSelectorRequirement,
  V1NodeSelector,
  V1Pod,
  V1PodAffinityTerm,
  V1PodSpec,
  V1Toleration,
} from "@kubernetes/client-node";
import type { NodeConstraints, NodeTerm, Presence, Requirement, Toleration } from "../../model/kube/spec.ts";

/** A pod's hard constraints in Berth's terms, and those for which it has none. */

const HOSTNAME = "kubernetes.io/hostname";

/** The fields that a pod and a task group both have. */
export type Constrained = Pick<V1PodSpec, "nodeSelector" | "affinity" | "tolerations" | "topologySpreadConstraints">;

/** Cuts text to the length that the server accepts. No label is so long, so what is cut matches none either way. */
export function clip(text: string): string {
  return text.slice(0, 1024);
}

function requirementsOf(expressions: V1LabelSelectorRequirement[] = []): Requirement[] {
  return expressions.map(({ key, operator, values = [] }) => ({
    key,
    operator: operator as Requirement["operator"],
    values: values.map(clip),
  }));
}

function equalities(labels: Record<string, string> = {}): Requirement[] {
  return Object.entries(labels).map(([key, value]) => ({ key, operator: "In", values: [value] }));
}

export function nodeTermsOf({ nodeSelectorTerms }: V1NodeSelector): NodeTerm[] {
  return nodeSelectorTerms.map(({ matchExpressions, matchFields }) => ({
    labels: requirementsOf(matchExpressions),
    names: requirementsOf(matchFields),
  }));
}

/** One with an operator of a later Kubernetes tolerates nothing. */
function tolerationOf({ key, operator, value = "", effect }: V1Toleration): Toleration | [] {
  if (operator && operator !== "Equal" && operator !== "Exists") return [];
  return { key: key || null, value: operator === "Exists" ? null : value, effect: effect || null };
}

export function constraintsOf({ nodeSelector, affinity, tolerations = [] }: Constrained): NodeConstraints {
  const labels = equalities(nodeSelector);
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return {
    tolerations: tolerations.flatMap(tolerationOf),
    affinities: [...(labels.length > 0 ? [[{ labels, names: [] }]] : []), ...(required ? [nodeTermsOf(required)] : [])],
  };
}

/** A term without a selector matches no pod. */
export function antiAffinityOf({ affinity }: Constrained): V1PodAffinityTerm[] {
  const terms = affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  return terms.filter(({ labelSelector }) => labelSelector);
}

export function presenceOf({ metadata, spec }: V1Pod): Presence {
  const namespace = metadata?.namespace ?? "";
  const sidecars = spec?.initContainers?.filter(({ restartPolicy }) => restartPolicy === "Always") ?? [];
  const ports = [...(spec?.containers ?? []), ...sidecars].flatMap((container) => container.ports ?? []);
  return {
    namespace,
    labels: metadata?.labels ?? {},
    hostPorts: ports.flatMap(({ hostIP, protocol = "TCP", hostPort }) =>
      hostPort ? { address: hostIP && hostIP !== "0.0.0.0" ? clip(hostIP) : null, protocol, port: hostPort } : [],
    ),
    repels: antiAffinityOf(spec ?? {}).map(({ topologyKey, labelSelector, namespaces, namespaceSelector }) => ({
      topologyKey,
      // A selector of namespaces is taken to select all, which errs on the side of keeping pods apart.
      namespaces: namespaceSelector ? null : namespaces?.length ? namespaces : [namespace],
      labels: [...equalities(labelSelector?.matchLabels), ...requirementsOf(labelSelector?.matchExpressions)],
    })),
  };
}

/** Names a hard constraint that Berth does not evaluate, if there is one. */
export function unevaluated(spec: Constrained & Pick<V1PodSpec, "resourceClaims">): string | undefined {
  if (spec.affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.length)
    return "required pod affinity";
  for (const { topologyKey, namespaceSelector: selector } of antiAffinityOf(spec)) {
    if (topologyKey !== HOSTNAME) return `required pod anti-affinity over ${topologyKey}`;
    if (Object.keys(selector?.matchLabels ?? {}).length > 0 || selector?.matchExpressions?.length)
      return "required pod anti-affinity with a namespaceSelector";
  }
  if (spec.topologySpreadConstraints?.some(({ whenUnsatisfiable }) => whenUnsatisfiable !== "ScheduleAnyway"))
    return "a topology spread constraint with DoNotSchedule";
  return spec.resourceClaims?.length ? "a resource claim" : undefined;
}
