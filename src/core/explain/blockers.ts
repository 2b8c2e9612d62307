import { formatDuration } from "../../model/base/quantities.ts";
import { MILLI_CPUS, type Resources, shortage } from "../../model/base/resources.ts";
import { amountOf, amountsOf, counted, listed } from "../../model/base/words.ts";
import { fixedPorts } from "../../model/job/definition.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import { unclaimed, windowInTheWay } from "../allocation/rules.ts";
import { nodeState } from "../nodes/view.ts";
import { type Hold, type Holds, SHORT_WORK_MS } from "../scheduling/holds.ts";
import { type Placement, placementOn } from "../state/live/allocation.ts";
import type { Finding } from "../state/live/controller.ts";
import { extraGraceMs } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import { CLEARANCE_MS } from "../state/live/reservation.ts";
import type { State } from "../state/state.ts";

/** Why one node will not take a task now. Nodes with the same `text` are counted together. */
export interface Blocker {
  code: Finding["code"];
  text: string;
  /** A task limited to this would be let in. */
  gapMs?: number;
  /** What is free of the resource that it lacks. */
  free?: [resource: string, amount: number];
}

function lackOf(free: Resources, { node, shape, booking }: Placement): Blocker | undefined {
  const resource = shortage(booking, free);
  if (!resource) return undefined;
  if (shape.exclusive) return { code: "resources", text: "other tasks are running, and it needs the whole node" };
  if (node.record.info.blocks) return { code: "resources", text: "there are not enough blocks free" };
  const text = `there is not ${amountOf(resource, booking[resource] as number)} free`;
  return { code: "resources", text, free: [resource, free[resource] ?? 0] };
}

export function reservedAgainst(
  job: Pick<Job, "demand" | "reservation">,
  placement: Placement,
  nowMs: number,
): Blocker | undefined {
  const window = windowInTheWay(job, placement, nowMs);
  if (!window) return undefined;
  const names = listed(window.reservations.map(({ name }) => name));
  const endMs = Math.min(...window.reservations.map((open) => open.closesAfter(window.atMs) as number));
  const when = window.atMs > nowMs ? `from ${isoTime(window.atMs)}` : `until ${isoTime(endMs)}`;
  return {
    code: "reserved",
    text: `the reservation ${names} has the room ${when}`,
    gapMs: window.atMs - nowMs - CLEARANCE_MS,
  };
}

function holdAgainst(job: Job, placement: Placement, holds: Holds): Hold | undefined {
  const isOwn = holds.byJob.get(job)?.placements.some((own) => own.node === placement.node);
  return job.demand.preemptible || isOwn ? undefined : holds.inTheWay(job, placement);
}

function blockerOn(state: State, job: Job, placement: Placement, holds: Holds): Blocker | undefined {
  const { node, shape } = placement;
  const objection = job.controller.objection(node);
  if (objection) return { code: objection.code, text: objection.reason };
  if (!node.open)
    return { code: "resources", text: `${node.manager ? "berth kube" : "the agent"} is ${nodeState(node)}` };
  const reserved = reservedAgainst(job, placement, state.nowMs);
  const lack =
    lackOf(node.free, placement) ?? (job.reservation ? lackOf(unclaimed(job.reservation, node), placement) : undefined);
  // Asking for less is no help where a hold or a window would then be in the way.
  const smaller = lack?.free && { ...placement, booking: { ...placement.booking, [lack.free[0]]: lack.free[1] } };
  const hopeless = smaller && (reservedAgainst(job, smaller, state.nowMs) ?? holdAgainst(job, smaller, holds));
  if (lack) return hopeless ? { ...lack, free: undefined } : lack;
  const port = fixedPorts(shape).find((number) => node.busyPorts.has(number));
  if (port !== undefined) return { code: "resources", text: `port ${port} is taken` };
  if (!node.hasPorts(shape)) return { code: "resources", text: "no more ports can be booked" };
  if (!node.hasGpus(shape, node.deviceShares)) return { code: "resources", text: "the GPUs that it needs are busy" };
  if (lackOf(node.available, placement)) return { code: "behind", text: "the room is being cleared for another job" };
  const hold = holdAgainst(job, placement, holds);
  if (!hold) return reserved;
  const { id, name, user } = hold.job.record;
  const gapMs =
    (Number.isFinite(hold.atMs) ? hold.atMs - state.nowMs : SHORT_WORK_MS) - extraGraceMs(job.demand.graceMs);
  const held: Blocker = {
    code: "behind",
    text: `it would delay job ${id} (${name}, of ${user}), which is ahead of it`,
    gapMs,
  };
  return reserved ? { ...reserved, gapMs: Math.min(gapMs, reserved.gapMs ?? gapMs) } : held;
}

function suggest(job: Job, blockers: Blocker[], willing: number): string[] {
  const needed = Math.max(1, job.demand.size - willing);
  const gapsMs = blockers.flatMap(({ gapMs }) => gapMs ?? []).sort((a, b) => b - a);
  const limit = limitThatFits(gapsMs[needed - 1] ?? 0);
  const [resource, amount] = blockers
    .map(({ free }) => free ?? ([MILLI_CPUS, 0] as const))
    .sort((a, b) => b[1] - a[1])[0] ?? [MILLI_CPUS, 0];
  return [
    ...(limit ? [`a time limit of ${limit} or less (--time ${limit}) would let it start now`] : []),
    ...(amount > 0 && needed === 1 ? [`asking for ${amountOf(resource, amount)} or less would fit a node now`] : []),
    ...(willing > 0 && job.demand.size > willing
      ? [`${counted(willing, "node")} could start now (--nodes ${willing})`]
      : []),
  ];
}

/** What each node that suits a job has against starting it now, counted by cause. */
export function blockersOf(state: State, job: Job, holds: Holds): Finding {
  const { demand, reservation } = job;
  if (demand.sharesNodes) {
    return {
      code: "resources",
      reason: `its ${demand.size} pods need ${amountsOf(demand.total)} at once, and the nodes have no such room`,
    };
  }
  const blockers: Blocker[] = [];
  let willing = 0;
  for (const node of reservation?.nodes ?? state.index.usable()) {
    let suits = false;
    let blocker: Blocker | undefined;
    // A node that would take a gang's small rank may be the only one for its large one.
    for (const { shape } of node.usable ? demand.parts : []) {
      if (blocker || !(reservation?.suits(node, shape) ?? node.suits(shape))) continue;
      suits = true;
      blocker = blockerOn(state, job, placementOn(node, shape), holds);
    }
    if (blocker) blockers.push(blocker);
    else if (suits) willing++;
  }
  if (blockers.length === 0) return { code: "next", reason: "it is next in line" };

  const groups = new Map<string, { blocker: Blocker; nodes: number }>();
  for (const blocker of blockers)
    groups.set(blocker.text, { blocker, nodes: (groups.get(blocker.text)?.nodes ?? 0) + 1 });
  // A node that could take it and will not explains more than any number that are simply full.
  const isFull = ({ blocker }: { blocker: Blocker }): number => ["resources", "copies"].indexOf(blocker.code);
  const ranked = [...groups.values()].sort((a, b) => isFull(a) - isFull(b) || b.nodes - a.nodes);
  const suitable = counted(blockers.length + willing, "suitable node");
  const [first = "", ...details] = ranked
    .slice(0, 20)
    .map(({ blocker, nodes }) => `on ${nodes} of ${suitable}, ${blocker.text}`);
  const reason =
    demand.size > 1 ? `it needs ${demand.size} nodes at once and ${willing} would take it: ${first}` : first;
  return {
    code: ranked[0]?.blocker.code ?? "resources",
    reason,
    details,
    suggestions: job.traits.external ? [] : suggest(job, blockers, willing),
  };
}

/** Advice that must still hold when it has been read and typed, so it leaves a margin and rounds down. */
export function limitThatFits(gapMs: number): string | undefined {
  const stepMs = gapMs > 600_000 ? 60_000 : 1000;
  const limitMs = Math.floor((gapMs - Math.min(30_000, gapMs / 5)) / stepMs) * stepMs;
  return limitMs > 0 ? formatDuration(limitMs) : undefined;
}

/** The tasks that have been placed, and that their nodes do not start yet. */
export function heldBackOnNodes({ attempts, record: { user } }: Job): Finding | undefined {
  const nodes = new Set<string>();
  let count = 0;
  for (const { record, node } of attempts) {
    if (record.state !== "starting" || !node.session?.heldBack?.includes(user)) continue;
    nodes.add(node.name);
    count++;
  }
  if (count === 0) return undefined;
  const share = `${user}'s other tasks hold all the open files or memory that the agent allows one user`;
  return {
    code: "node-share",
    reason: `${counted(count, "task")} cannot start on ${listed([...nodes])} yet: ${share}`,
    suggestions: ["they start as those end; an agent with a higher `ulimit -Hn` may run more at once"],
  };
}
