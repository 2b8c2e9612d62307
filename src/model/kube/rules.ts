import type { NodeConstraints, NodeTerm, Presence, Requirement, Taint, Toleration } from "./spec.ts";

/** Kubernetes' hard constraints, as pure functions. */

type Labels = Readonly<Record<string, string>>;

export const ANYWHERE: NodeConstraints = { tolerations: [], affinities: [] };

const INTEGER = /^[+-]?\d+$/;

export function labelOf(labels: Labels, key: string): string | undefined {
  return Object.hasOwn(labels, key) ? labels[key] : undefined;
}

function meets(value: string | undefined, { operator, values }: Requirement): boolean {
  if (operator === "Exists" || operator === "DoesNotExist") return (value !== undefined) === (operator === "Exists");
  if (operator === "In" || operator === "NotIn")
    return (value !== undefined && values.includes(value)) === (operator === "In");
  const [bound = ""] = values;
  if (value === undefined || !INTEGER.test(value) || !INTEGER.test(bound)) return false;
  return operator === "Gt" ? BigInt(value) > BigInt(bound) : BigInt(value) < BigInt(bound);
}

function selects(requirements: readonly Requirement[], labels: Labels): boolean {
  return requirements.every((requirement) => meets(labelOf(labels, requirement.key), requirement));
}

function meetsTerm(name: string, labels: Labels, term: NodeTerm): boolean {
  if (term.labels.length + term.names.length === 0) return false;
  return selects(term.labels, labels) && term.names.every((requirement) => meets(name, requirement));
}

export function meetsAffinities({ affinities }: NodeConstraints, name: string, labels: Labels): boolean {
  return affinities.every((terms) => terms.some((term) => meetsTerm(name, labels, term)));
}

function tolerates({ key, value, effect }: Toleration, taint: Taint): boolean {
  return (
    (key ?? taint.key) === taint.key &&
    (value ?? taint.value) === taint.value &&
    (effect ?? taint.effect) === taint.effect
  );
}

export function untolerated({ tolerations }: NodeConstraints, taints: readonly Taint[]): Taint | undefined {
  return taints.find((taint) => !tolerations.some((toleration) => tolerates(toleration, taint)));
}

/** The topology keys over which one of two pods will not have the other. */
export function repulsions(a: Presence, b: Presence): string[] {
  const keysOf = ({ repels }: Presence, other: Presence): string[] =>
    repels
      .filter(
        ({ namespaces, labels }) => (namespaces?.includes(other.namespace) ?? true) && selects(labels, other.labels),
      )
      .map(({ topologyKey }) => topologyKey);
  return a.repels.length + b.repels.length === 0 ? [] : [...keysOf(a, b), ...keysOf(b, a)];
}

export function sharedHostPort(a: Presence, b: Presence): number | undefined {
  return a.hostPorts.find((mine) =>
    b.hostPorts.some(
      ({ address, protocol, port }) =>
        port === mine.port && protocol === mine.protocol && (!address || !mine.address || address === mine.address),
    ),
  )?.port;
}
