import { GPUS } from "../../model/base/resources.ts";
import { fixedPorts, type Shape } from "../../model/job/definition.ts";
import { type Allocation, type Placement, WHOLE_DEVICE } from "../state/live/allocation.ts";
import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";

/** Below the range from which Linux picks ports for outgoing connections. */
const PORTS = { first: 20_000, count: 10_000 };

/**
 * Ports go round with attempt ids, from a point of the cluster's own, so that tasks avoid one another even where
 * several agents or several clusters share a host.
 */
function freePort(state: State, { node, shape }: Placement): number {
  const isTaken = (port: number): boolean => node.busyPorts.has(port) || fixedPorts(shape).includes(port);
  const { incarnation, lastAttempt } = state.counters;
  let turn = lastAttempt + [...incarnation].reduce((sum, letter) => (31 * sum + letter.charCodeAt(0)) % PORTS.count, 0);
  while (isTaken(PORTS.first + (turn % PORTS.count))) turn++;
  return PORTS.first + (turn % PORTS.count);
}

export function wholeDevices(ids: readonly string[]): Allocation["devices"] {
  return ids.map((id) => ({ id, share: WHOLE_DEVICE }));
}

/** Those that it asked for come first. Whole nodes and blocks bring the rest with them. */
function freeGpus({ node, shape, booking }: Placement, earlier: readonly Allocation[]): string[] {
  if (!booking[GPUS]) return [];
  const proposed = earlier.flatMap((other) => (other.node === node ? other.devices.map(({ id }) => id) : []));
  const busy = new Set([...node.deviceShares.keys(), ...proposed]);
  const free = new Set([...node.gpusFor(shape, busy), ...node.gpusFor({ resources: {} }, busy)]);
  return [...free].slice(0, booking[GPUS]).map(({ id }) => id);
}

export function needsChosenPort({ traits }: Job, { port }: Shape, rank: number): boolean {
  return port === "auto" || (traits.leaderPort && rank === 0);
}

/** Chooses the devices and ports for a job's placements. Where a node has too few, the gate will refuse. */
export function propose(state: State, job: Job, placements: readonly Placement[]): Allocation[] {
  const allocations: Allocation[] = [];
  for (const placement of placements) {
    const { node, shape, booking: resources } = placement;
    const chosen = needsChosenPort(job, shape, allocations.length) ? [freePort(state, placement)] : [];
    const devices = wholeDevices(freeGpus(placement, job.demand.sharesNodes ? allocations : []));
    allocations.push({ node, resources, devices, ports: [...chosen, ...fixedPorts(shape)] });
  }
  return allocations;
}
