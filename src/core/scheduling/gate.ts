import { assert } from "../../model/base/refusal.ts";
import { covers, GPUS } from "../../model/base/resources.ts";
import { fixedPorts } from "../../model/job/definition.ts";
import { agePastUse, chargeAllocation, countAsRunning } from "../allocation/accounts.ts";
import { needsChosenPort, propose } from "../allocation/propose.ts";
import { mayPlace, quotaInTheWay } from "../allocation/rules.ts";
import {
  type Allocation,
  type BookedAllocation,
  type Placement,
  placementsOn,
  totalOf,
  WHOLE_DEVICE,
} from "../state/live/allocation.ts";
import type { Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";

/** Whether an allocation is all that a task of this shape takes of its node. */
function provides(job: Job, allocation: Allocation, { node, shape, booking }: Placement, rank: number): boolean {
  const { resources, devices, ports } = allocation;
  if (!covers(resources, booking) || !covers(booking, resources)) return false;
  if (devices.reduce((total, { share }) => total + share, 0) !== (booking[GPUS] ?? 0) * WHOLE_DEVICE) return false;
  if (!node.hasGpus(shape, { has: (id) => !devices.some((device) => device.id === id) })) return false;
  const fixed = fixedPorts(shape);
  return (
    ports.length === fixed.length + Number(needsChosenPort(job, shape, rank)) &&
    fixed.every((port) => ports.includes(port))
  );
}

function charge(state: State, job: Job, allocations: readonly Allocation[]): BookedAllocation[] {
  const reservation = job.reservation?.record.id ?? null;
  const submitter = (job.reservation ?? job.queue).backlog.submitter(job.record.user, state.nowMs);
  if (!job.reservation && !job.demand.preemptible) countAsRunning(state, job, true);
  return allocations.map(({ node, resources, devices, ports }) => {
    const booked = { node, resources, devices, ports, job, reservation, submitter, stopping: false };
    agePastUse(state, booked);
    chargeAllocation(state, booked, 1);
    return booked;
  });
}

/**
 * The gate. However the allocations were chosen, it checks capacity, devices, ports, quotas and reservations for the whole
 * demand and books them in the same step, or changes nothing. An attempt can be made only from what it returns.
 */
export function book(state: State, job: Job, allocations: readonly Allocation[]): BookedAllocation[] | undefined {
  const { demand } = job;
  assert(job.startsWanted(state.nowMs) > 0, "a job that is placed wants a start");
  assert(allocations.length === demand.size, "a demand is placed whole");
  const nodes = allocations.map(({ node }) => node);
  assert(nodes.length === 1 || demand.sharesNodes || new Set(nodes).size === nodes.length, "ranks share no node");

  const placements = placementsOn(nodes, demand);
  for (const [rank, placement] of placements.entries()) {
    const allocation = allocations[rank] as Allocation;
    const together = demand.sharesNodes ? allocations.filter(({ node }) => node === placement.node) : [allocation];
    if (!mayPlace(job, placement, state.nowMs) || !provides(job, allocation, placement, rank)) return undefined;
    if (!placement.node.canBook(together)) return undefined;
  }
  return quotaInTheWay(job, totalOf(placements), {}) ? undefined : charge(state, job, allocations);
}

/** The one exception: work that another system has put on a node is booked there, whether or not it fits. */
export function bookFound(state: State, job: Job, node: Node): BookedAllocation[] {
  assert(job.traits.external && job.attempts.size === 0, "only another system's work is found running");
  return charge(state, job, propose(state, job, placementsOn([node], job.demand)));
}

/** Carries out what a pass decides. The lifecycle, which is the layer above, provides it. */
export interface Executor {
  /** Starts attempts in what the gate has booked. */
  start(job: Job, allocations: readonly BookedAllocation[]): void;
  /** Draws the consequences of a change to a job. */
  settle(job: Job): void;
}

/** Starts a job on these placements, if the gate lets it. */
export function place(state: State, executor: Executor, job: Job, placements: readonly Placement[]): boolean {
  const booked = book(state, job, propose(state, job, placements));
  if (booked) executor.start(job, booked);
  return booked !== undefined;
}
