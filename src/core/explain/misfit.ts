import { formatSize } from "../../model/base/quantities.ts";
import { shortage } from "../../model/base/resources.ts";
import { amountOf, amountsOf, counted, listed } from "../../model/base/words.ts";
import type { Shape } from "../../model/job/definition.ts";
import { meetsAffinities, untolerated } from "../../model/kube/rules.ts";
import type { NodeConstraints } from "../../model/kube/spec.ts";
import { needsOpening } from "../../model/node/access.ts";
import { matchNodes } from "../scheduling/matching.ts";
import type { Finding } from "../state/live/controller.ts";
import type { Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";
import { closedAgainst, closedFleets, onOpenNodes } from "./closed.ts";

function describeGpus({ gpu }: Shape): string {
  const memory = gpu?.memoryBytes ? `at least ${formatSize(gpu.memoryBytes)}` : undefined;
  return [gpu?.vendor, gpu?.models?.join(" or "), memory].filter(Boolean).join(", ");
}

function whyNoneSuitsPod(constraints: NodeConstraints, nodes: Node[]): string {
  const objections = nodes.flatMap(({ name, record: { info } }) => {
    if (!info.kube) return [];
    const taint = untolerated(constraints, info.kube.taints);
    if (taint) return `it does not tolerate the taint ${taint.key}`;
    return meetsAffinities(constraints, name, info.labels)
      ? []
      : "its node selector, its affinity or its volumes' rule it out";
  });
  const count = (text: string): string => counted(objections.filter((other) => other === text).length, "node");
  return (
    [...new Set(objections)]
      .slice(0, 5)
      .map((text) => `on ${count(text)}, ${text}`)
      .join("; ") || "none is a node of Kubernetes"
  );
}

function whyNoneSuits(shape: Shape, nodes: Node[]): string {
  if (shape.kube && !nodes.some((node) => node.matches(shape))) return whyNoneSuitsPod(shape.kube, nodes);
  const labels = listed(Object.entries(shape.labels ?? {}).map(([key, value]) => `${key}=${value}`));
  const inFleets = nodes.filter(({ record }) => shape.fleets?.includes(record.info.fleet ?? "") ?? true);
  if (inFleets.length === 0) return `none is in the fleet ${shape.fleets?.join(" or ")}`;
  if (!inFleets.some((node) => node.hasLabels(shape.labels))) return `none has ${labels}`;
  const labelled = inFleets.filter((node) => node.matches(shape));
  if (labelled.length === 0 && !shape.container) return "nodes of Kubernetes run only jobs that have an image";
  if (labelled.length === 0 && !shape.portable && inFleets.some((node) => node.manager))
    return "it needs what a pod cannot give, such as piped input, files, secrets or --output, and no agent has podman or Docker";
  if (labelled.length === 0)
    return "it names an image, and none has podman or Docker; --no-containers runs its commands on the host";
  const most: Record<string, number> = {};
  for (const { capacity } of labelled)
    for (const name in capacity) most[name] = Math.max(most[name] ?? 0, capacity[name] as number);
  const resource = shortage(shape.resources, most);
  if (resource) {
    const [asked, best] = [shape.resources, most].map((amounts) => amountOf(resource, amounts[resource] ?? 0));
    return `it asks for ${asked}, and the largest node${labels && ` with ${labels}`} has ${best}`;
  }
  return `none has ${amountsOf(shape.resources)} together${shape.gpu ? ` (GPUs: ${describeGpus(shape)})` : ""}`;
}

/** What it takes to say whether a job would fit, which can be asked before there is one. */
export type Candidate = Pick<Job, "demand" | "reservation">;

function tooFewVoters(state: State, { demand, reservation }: Candidate): Finding | undefined {
  const [part] = demand.parts;
  if (!part || demand.copies === 1) return undefined;
  const suitable = reservation
    ? [...reservation.nodes].filter((node) => reservation.suits(node, part.shape)).length
    : state.index.countSuitable(part, demand.copies);
  if (suitable >= demand.copies) return undefined;
  const reason = `too few nodes can verify it: it needs ${demand.copies} different nodes, and ${suitable} would take it`;
  return { code: "copies", reason, suggestions: ["start an agent on another machine"] };
}

/** Why a job could not finish even if the nodes that it may use were empty. */
export function misfit(state: State, job: Candidate): Finding | undefined {
  const find = (applicant: Candidate): Finding | undefined =>
    tooLarge(state, applicant) ?? tooFewVoters(state, applicant);
  const finding = find(job);
  if (!finding || job.demand.parts.some(({ shape }) => shape.kube)) return finding;
  const mayBeClosed = [...state.nodes.values()].some(({ record }) => needsOpening(record));
  const ifOpen = mayBeClosed ? find({ demand: onOpenNodes(job.demand), reservation: job.reservation }) : finding;
  if (ifOpen && (job.reservation || closedFleets(state, job.demand).length === 0)) return ifOpen;
  return closedAgainst(state, job.demand) ?? finding;
}

function tooLarge(state: State, { demand, reservation }: Candidate): Finding | undefined {
  if (!reservation && demand.parts.length === 1 && !demand.sharesNodes && state.index.couldHost(demand))
    return undefined;
  const nodes = [...(reservation?.nodes ?? state.nodes.values())].filter((node) => node.usable);
  const suitable = (shape: Shape): Node[] =>
    nodes.filter((node) => reservation?.suits(node, shape) ?? node.suits(shape));
  if (matchNodes(demand, ({ shape }) => suitable(shape))) return undefined;
  if (reservation)
    return { code: "too-large", reason: `the reservation ${reservation.name} has lost nodes that it needs` };

  const absent = [...state.nodes.values()].filter(
    (node) => !node.usable && demand.parts.some(({ shape }) => node.suits(shape)),
  );
  const details =
    absent.length > 0 ? [`lost or drained, but large enough: ${listed(absent.map(({ name }) => name))}`] : [];
  const suggestions = [
    `${demand.parts[0]?.shape.kube ? "add a node" : "start an agent on a machine"} that is large enough`,
  ];
  if (nodes.length === 0)
    return { code: "no-nodes", reason: "no node can fit it: none is in service", details, suggestions };
  const unplaced = demand.parts.find(({ shape }) => suitable(shape).length === 0);
  const found = new Set(demand.parts.flatMap(({ shape }) => suitable(shape))).size;
  const reason = unplaced
    ? `no node can fit it: ${whyNoneSuits(unplaced.shape, nodes)}`
    : demand.sharesNodes
      ? `its ${demand.size} pods need ${amountsOf(demand.total)} at once, which its nodes could not hold even if empty`
      : `too few nodes can fit it: it needs ${counted(demand.size, "node")} of its shapes, and ${found} would take a rank`;
  return { code: "too-large", reason, details, suggestions: [...suggestions, "ask for less"] };
}
