import { ok, type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import { covers } from "../../model/base/resources.ts";
import { amountsOf, counted, listed } from "../../model/base/words.ts";
import { type AccessClass, admits, whyClosed } from "../../model/node/access.ts";
import type { ReservationTarget } from "../../model/reservation/record.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import type { Attempt } from "../state/live/attempt.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";
import { clearAtMs, earliestStartMs, type Obstacle, obstaclesOn, type Proposal } from "./availability.ts";

/** `count` of these nodes would serve. */
export interface Pool {
  nodes: Node[];
  count: number;
}

export function couldServe(node: Node, target: ReservationTarget): boolean {
  if (node.manager) return false;
  if (target.kind === "hosts") return target.hosts.includes(node.name);
  return node.hasLabels(target.labels) && (target.kind !== "part" || covers(node.capacity, target.resources));
}

function namedPool(state: State, hosts: string[], maintenance: boolean, access?: AccessClass): Result<Pool> {
  const nodes: Node[] = [];
  for (const name of new Set(hosts)) {
    const node = state.nodes.get(name);
    if (!node) return refuse("not_found", `there is no node ${name}`);
    if (node.manager)
      return refuse("conflict", `${name} is a node of Kubernetes, where other schedulers place pods too`);
    if (!node.usable && !maintenance) return refuse("conflict", `${name} is ${node.record.lost ? "lost" : "drained"}`);
    if (!admits(node.record, access))
      return refuse(
        "conflict",
        `${name} ${whyClosed(node.record)}, and has not been opened to the reservation's owner`,
      );
    nodes.push(node);
  }
  return ok({ nodes, count: nodes.length });
}

/** Maintenance may be booked on nodes that are out of service; nothing else may. */
export function poolFor(
  state: State,
  target: ReservationTarget,
  maintenance: boolean,
  access?: AccessClass,
): Result<Pool> {
  if (target.kind === "hosts") return namedPool(state, target.hosts, maintenance, access);
  const anyState = maintenance && target.kind === "all";
  const suitable = [...state.nodes.values()].filter((node) => (anyState || node.usable) && couldServe(node, target));
  const nodes = suitable.filter((node) => admits(node.record, access));
  const count = { nodes: target.kind === "nodes" ? target.count : 0, part: 1, all: Math.max(1, nodes.length) }[
    target.kind
  ];
  if (nodes.length >= count) return ok({ nodes, count });
  const labelled = Object.keys(target.labels).length > 0 ? " with those labels" : "";
  const besides =
    ([...state.nodes.values()].some(({ manager }) => manager) ? "; nodes of Kubernetes cannot be reserved" : "") +
    (suitable.length > nodes.length ? "; nodes that take only administrators' work do not count" : "");
  if (target.kind === "part")
    return refuse("conflict", `no node${labelled} has ${amountsOf(target.resources)}${besides}`);
  return refuse(
    "conflict",
    `it needs ${counted(count, "node")}${labelled}, and the cluster has ${nodes.length} in service${besides}`,
  );
}

function describeJob(attempt: Attempt): string {
  const { id, name, user } = attempt.job.record;
  const untilMs = clearAtMs(attempt);
  return `job ${id} (${name}, of ${user}, ${Number.isFinite(untilMs) ? `until ${isoTime(untilMs)}` : "without a time limit"})`;
}

function refuseFor(obstacles: Obstacle[], earliestMs: number): Refused {
  const reservations = [...new Set(obstacles.flatMap((obstacle) => obstacle.reservations))].map(({ name }) => name);
  const attempts = new Map(
    obstacles.flatMap(({ attempts }) => attempts.map((each) => [each.record.job, each] as const)),
  );
  const culprits = [...reservations.map((name) => `reservation ${name}`), ...[...attempts.values()].map(describeJob)];
  const earliest = Number.isFinite(earliestMs) ? isoTime(earliestMs) : null;
  const advice = [
    earliest ? `the earliest start that would work is ${earliest}` : "no later start is known to work",
    ...(attempts.size > 0 ? ["an administrator's --preempt would requeue the work"] : []),
  ];
  const message = `${listed(culprits)} ${culprits.length === 1 ? "is" : "are"} in the way; ${advice.join("; ")}`;
  return refuse("conflict", message, { jobs: [...attempts.keys()], reservations, earliest });
}

/** Nodes with nothing in the way come first, then those that it has already, then those in touch, then the least busy. */
export function chooseNodes({ nodes, count }: Pool, proposal: Proposal, preempt: boolean): Result<Node[]> {
  const options = nodes.map((node) => {
    const obstacles = obstaclesOn(node, proposal);
    const reserved = obstacles.some((obstacle) => obstacle.reservations.length > 0);
    const victims = new Set(obstacles.flatMap((obstacle) => obstacle.attempts)).size;
    return { node, obstacles, victims, possible: !reserved && (preempt || victims === 0) };
  });
  const isNew = (node: Node): number => (proposal.self?.nodes.has(node) ? 0 : 1);
  const possible = options
    .filter((option) => option.possible)
    .sort(
      (a, b) =>
        a.victims - b.victims ||
        isNew(a.node) - isNew(b.node) ||
        Number(b.node.open) - Number(a.node.open) ||
        a.node.attempts.size - b.node.attempts.size,
    );
  if (possible.length >= count) return ok(possible.slice(0, count).map(({ node }) => node));
  const obstacles = options.filter((option) => !option.possible).flatMap((option) => option.obstacles);
  const binding = preempt ? obstacles.filter((obstacle) => obstacle.reservations.length > 0) : obstacles;
  return refuseFor(binding, earliestStartMs(nodes, count, proposal));
}
