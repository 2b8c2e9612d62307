import { listed } from "../../model/base/words.ts";
import type { Shape } from "../../model/job/definition.ts";
import { needsOpening, whyClosed } from "../../model/node/access.ts";
import { elasticFleets, imagineInstance } from "../fleets/template.ts";
import type { Finding } from "../state/live/controller.ts";
import type { Demand } from "../state/live/demand.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";

const MOST_NAMED = 5;

function isClosedTo(node: Node, shape: Shape): boolean {
  return needsOpening(node.record) && !node.suits(shape) && node.suits({ ...shape, access: "administrator" });
}

function refuses(node: Node, { parts }: Demand): boolean {
  return parts.some(({ shape }) => isClosedTo(node, shape));
}

/** The demand as it would be if no node were closed to its submitter. */
export function onOpenNodes(demand: Demand): Demand {
  const parts = demand.parts.map(({ shape: asked, count }) => {
    const shape: Shape = { ...asked, access: "administrator" };
    return { shape, shapeKey: JSON.stringify(shape), count };
  });
  return { ...demand, parts };
}

export function closedFleets(state: State, demand: Demand): string[] {
  return elasticFleets(state).flatMap((fleet) => (refuses(imagineInstance(fleet), demand) ? fleet.name : []));
}

/** Names the nodes and fleets that would take a demand if they were open to its submitter. */
export function closedAgainst(state: State, demand: Demand): Finding | undefined {
  const closed = [...state.index.usable()].filter((node) => refuses(node, demand));
  // One reason is given at a time.
  const rejoined = closed.some(({ record }) => record.rejoined);
  const nodes = closed.filter(({ record }) => record.rejoined || !rejoined).map(({ name }) => name);
  const fleets = rejoined ? [] : closedFleets(state, demand);
  const all = [...nodes, ...fleets.map((name) => `the fleet ${name}`)];
  if (all.length === 0) return undefined;
  const [takes, its] = all.length === 1 ? ["takes", "it has"] : ["take", "they have"];
  const targets = [...nodes.slice(0, MOST_NAMED), ...fleets.slice(0, MOST_NAMED).map((name) => `--fleet ${name}`)];
  return {
    code: "closed",
    reason: `${listed(all)} ${whyClosed({ rejoined })}, and ${takes} only administrators' work until ${its} been opened`,
    suggestions: [
      `an administrator ${rejoined ? "who trusts the machine can run" : "can run the agent as root, or"}: berth node open ${targets.join(" ")}`,
    ],
  };
}
