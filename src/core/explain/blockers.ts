import { MILLI_CPUS, type Resources, shortage } from "../../model/base/resources.ts";
import { amountOf, amountsOf, counted, listed } from "../../model/base/words.ts";
import { fixedPorts } from "../../model/job/definition.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import { unclaimed, windowInTheWay } from "../allocation/rules.ts";
import { type Hold, type Holds, SHORT_WORK_MS } from "../scheduling/holds.ts";
import { extraGraceMs, type Seat, seatOn } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import { CLEARANCE_MS } from "../state/live/reservation.ts";
import type { State } from "../state/state.ts";
import { type Finding, limitThatFits } from "./finding.ts";
import { nodeState } from "./views.ts";

/** Why one node will not take a task now. Nodes with the same `text` are counted together. */
export interface Blocker {
  code: Finding["code"];
  text: string;
  /** A task limited to this would be let in. */
  gapMs?: number;
  /** What is free of the resource that it lacks. */
  free?: [resource: string, amount: number];
}

function lackOf(room: Resources, { node, shape, booking }: Seat): Blocker | undefined {
  const resource = shortage(booking, room);
  if (!resource) return undefined;
  if (shape.exclusive) return { code: "resources", text: "other tasks are running, and it needs the whole node" };
  if (node.record.info.blocks) return { code: "resources", text: "there are not enough blocks free" };
  const text = `there is not ${amountOf(resource, booking[resource] as number)} free`;
  return { code: "resources", text, free: [resource, room[resource] ?? 0] };
}

export function reservedAgainst(
  job: Pick<Job, "demand" | "reservation">,
  seat: Seat,
  nowMs: number,
): Blocker | undefined {
  const window = windowInTheWay(job, seat, nowMs);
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

function holdAgainst(job: Job, seat: Seat, holds: Holds): Hold | undefined {
  const isOwn = holds.byJob.get(job)?.seats.some((own) => own.node === seat.node);
  return job.demand.preemptible || isOwn ? undefined : holds.inTheWay(job, seat);
}

function blockerOn(state: State, job: Job, seat: Seat, holds: Holds): Blocker | undefined {
  const { node, shape } = seat;
  const clash = job.clashOn(node);
  if (clash) return { code: "resources", text: clash };
  if (!job.accepts(node)) return { code: "copies", text: "a copy of each task that waits has run or is running" };
  if (!node.open)
    return { code: "resources", text: `${node.neighbours ? "berth kube" : "the agent"} is ${nodeState(node)}` };
  const reserved = reservedAgainst(job, seat, state.nowMs);
  const lack =
    lackOf(node.free, seat) ?? (job.reservation ? lackOf(unclaimed(job.reservation, node), seat) : undefined);
  // Asking for less is no help where a hold or a window would then be in the way.
  const smaller = lack?.free && { ...seat, booking: { ...seat.booking, [lack.free[0]]: lack.free[1] } };
  const hopeless = smaller && (reservedAgainst(job, smaller, state.nowMs) ?? holdAgainst(job, smaller, holds));
  if (lack) return hopeless ? { ...lack, free: undefined } : lack;
  const port = fixedPorts(shape).find((number) => node.busyPorts.has(number));
  if (port !== undefined) return { code: "resources", text: `port ${port} is taken` };
  if (!node.hasPorts(shape)) return { code: "resources", text: "no more ports can be booked" };
  if (!node.hasGpus(shape, node.busyGpus)) return { code: "resources", text: "the GPUs that it needs are busy" };
  if (lackOf(node.available, seat)) return { code: "behind", text: "the room is being cleared for another job" };
  const hold = holdAgainst(job, seat, holds);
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

/** What each node that suits a job has against starting it now, counted by kind. */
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
      blocker = blockerOn(state, job, seatOn(node, shape), holds);
    }
    if (blocker) blockers.push(blocker);
    else if (suits) willing++;
  }
  if (blockers.length === 0) return { code: "next", reason: "it is next in line" };

  const kinds = new Map<string, { blocker: Blocker; nodes: number }>();
  for (const blocker of blockers)
    kinds.set(blocker.text, { blocker, nodes: (kinds.get(blocker.text)?.nodes ?? 0) + 1 });
  // A node that has the room and withholds it explains more than any number that are simply full.
  const isFull = ({ blocker }: { blocker: Blocker }): number => ["resources", "copies"].indexOf(blocker.code);
  const ranked = [...kinds.values()].sort((a, b) => isFull(a) - isFull(b) || b.nodes - a.nodes);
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
    suggestions: job.pod ? [] : suggest(job, blockers, willing),
  };
}
