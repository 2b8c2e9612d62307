import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { ClusterEvent } from "../../src/model/records/events.ts";
import type { ReservationRecord } from "../../src/model/reservation/record.ts";
import type { Node } from "../nodes/node.ts";
import type { Decision } from "../store/decision.ts";
import type { Check, World } from "../world/world.ts";
import {
  type Amounts,
  definitionOf,
  hasTaskFor,
  liveWhere,
  overrun,
  possibleBookings,
  total,
  wantedBy,
} from "./accounting.ts";
import { isOpenTo } from "./p12-users.ts";

const UNLIMITED_NOTICE_MS = 3_600_000;
const SMALLEST_JUMP_MS = 60_000;
const INSPECT_EVERY_MS = 500;

function reservationsOn(world: World, node: string): ReservationRecord[] {
  return [...world.tables.liveReservations.values()].filter(({ nodes }) =>
    nodes.some((slot) => slot.name === node && !slot.removed),
  );
}

/** The resource of which these reservations and this other work together need more than the node has. */
function overcommitted(
  { info }: Node,
  open: ReservationRecord[],
  others: { resources: Amounts }[],
): string | undefined {
  const claims = open.map(({ target }) => ({ resources: target.kind === "part" ? target.resources : info.capacity }));
  return overrun(total([...claims, ...others]), info.capacity);
}

function isBound(attempt: AttemptRecord | undefined, open: ReservationRecord[]): boolean {
  return open.some(({ id }) => id === attempt?.reservation);
}

/** On paper, whoever can be reached: at each window, all that is not to be gone by then fits beside what is reserved. */
function checkBookings(world: World, node: Node, nowMs: number): void {
  const reservations = reservationsOn(world, node.name);
  for (const startMs of reservations.flatMap(({ startsMs }) => startsMs)) {
    const atMs = Math.max(startMs, nowMs);
    const open = reservations.filter(({ startsMs, durationMs }) =>
      startsMs.some((ms) => ms <= atMs && atMs < ms + durationMs),
    );
    const stays = (attempt: AttemptRecord): boolean =>
      !isBound(attempt, open) && (!attempt.stopBy || attempt.stopBy.killAtMs > atMs);
    const staying = liveWhere(world.tables, (attempt) => attempt.node === node.name && stays(attempt));
    const resource = overcommitted(node, open, staying);
    if (!resource) continue;
    const culprits = [...open.map(({ name }) => name), ...staying.map(({ id }) => `attempt ${id}`)];
    world.fail(
      "P6",
      `${node.name} has too little ${resource} at ${new Date(atMs).toISOString()} for ${culprits.join(", ")}`,
    );
  }
}

/** Other work starts on a node that is reserved whole only if its limit ends first, or if it has an hour. */
function checkAdmission(world: World, attempt: AttemptRecord, nowMs: number): void {
  const { timeLimitMs } = definitionOf(world.tables, attempt).policy;
  for (const { id, name, target, startsMs, state } of reservationsOn(world, attempt.node)) {
    if (id === attempt.reservation && state !== "active")
      world.fail("P6", `attempt ${attempt.id} starts before ${name} opens`);
    if (id === attempt.reservation || target.kind === "part") continue;
    const needsMs = attempt.reservation === null ? (timeLimitMs ?? UNLIMITED_NOTICE_MS) : 1;
    if (nowMs + needsMs > (startsMs[0] as number))
      world.fail("P6", `attempt ${attempt.id} is placed on ${attempt.node}, and would run into ${name}`);
    else if (timeLimitMs === undefined) world.count("work without a limit starts on a node that is reserved for later");
  }
}

/** No running task gets a longer limit that ends inside a window which has its whole node. */
function checkExtension(
  world: World,
  change: Extract<ClusterEvent, { type: "job.changed" }>,
  { commit }: Decision,
): void {
  const { job, from, to, seq } = change;
  const limitMs = to.timeLimitMs ?? Number.POSITIVE_INFINITY;
  if (limitMs <= (from.timeLimitMs ?? limitMs)) return;
  for (const { id, node, placedAtMs, placedSeq, reservation } of liveWhere(world.tables, (each) => each.job === job)) {
    if (placedSeq > seq || reservation !== null) continue;
    // One that this commit has touched may have been given the node afterwards.
    for (const held of reservationsOn(world, node).filter((each) => !commit.reservations.includes(each)))
      if (held.target.kind !== "part" && placedAtMs + limitMs > (held.startsMs[0] as number))
        world.fail("P6", `attempt ${id} on ${node} is extended into ${held.name}`);
  }
}

/** P6: bookings always leave a reservation its resources, and on a node that can be reached, so do the real processes. */
export function reservationsHonoured(world: World): Check {
  const { tables, clock } = world;
  /** When each node was last given cause to stop something for a reservation. */
  const replannedAtMs = new Map<string, number>();
  let inspecting = false;
  let offsetMs = 0;

  const isInTouch = (node: Node): boolean => node.isReachable(replannedAtMs.get(node.name) ?? 0);

  function checkProcesses(node: Node): void {
    const open = reservationsOn(world, node.name).filter(({ state }) => state === "active");
    if (open.length === 0 || !isInTouch(node)) return;
    const others = [...node.tasks]
      .map(({ order }) => order)
      .filter(({ attempt }) => !isBound(tables.attempts.get(attempt), open));
    world.count(
      others.length > 0
        ? "a partial window is checked beside other work"
        : "an open window is checked on real processes",
    );
    if (!overcommitted(node, open, others)) return;
    const intruders = others.map(({ attempt }) => `attempt ${attempt}`).join(", ");
    world.fail("P6", `${node.name} runs ${intruders} in the window of ${open.map(({ name }) => name).join(", ")}`);
  }

  /** With no other window to keep clear of, nothing may keep bound work out of an open one that stands empty. */
  function checkUse({ id, name, state, target, nodes: slots, degraded }: ReservationRecord, nowMs: number): void {
    if (state !== "active" || degraded || target.kind === "part" || slots.some(({ removed }) => removed)) return;
    const nodes = slots.map((slot) => world.nodes.get(slot.name) as Node);
    if (!nodes.every((node) => isInTouch(node) && node.connection?.socket.isIntact)) return;
    if (nodes.some((node) => reservationsOn(world, node.name).length !== 1)) return;
    if (liveWhere(tables, (attempt) => nodes.some((node) => node.name === attempt.node)).length > 0) return;
    for (const job of tables.liveJobs.values()) {
      const wanted = job.reservation?.id === id && wantedBy(tables, job, nowMs);
      if (!wanted) continue;
      const hosts = nodes
        .filter((node) => hasTaskFor(tables, job, node.name) && isOpenTo(tables, node.name, job.user))
        .map(({ info }) => ({ info, beside: [] }));
      if (possibleBookings(wanted, hosts).length > 0)
        world.fail("P6", `job ${job.id} waits while ${name} stands empty`);
    }
  }

  function inspectNodes(): void {
    for (const node of world.nodes.values()) checkProcesses(node);
    inspecting = [...tables.liveReservations.values()].some(({ state }) => state === "active");
    if (inspecting) clock.after(INSPECT_EVERY_MS, null, inspectNodes);
  }

  /** When cluster time follows a jump of the clock, a window may open before any node has heard of that. */
  function noteJump(nowMs: number): void {
    if (nowMs - clock.nowMs > offsetMs + SMALLEST_JUMP_MS)
      for (const name of world.nodes.keys()) replannedAtMs.set(name, clock.nowMs);
    offsetMs = nowMs - clock.nowMs;
  }

  function changedNodes({ commit, placed }: Decision): Set<string> {
    const names = new Set(placed.map(({ node }) => node));
    for (const { node, stopBy, released, endedAtMs } of commit.attempts) {
      names.add(node);
      if (stopBy && !released && endedAtMs === null) replannedAtMs.set(node, clock.nowMs);
    }
    for (const { nodes } of commit.reservations) for (const { name } of nodes) names.add(name);
    return names;
  }

  return {
    committed(decision): void {
      noteJump(decision.nowMs);
      if (tables.liveReservations.size === 0) return;
      const { commit, placed, nowMs } = decision;
      for (const attempt of placed) checkAdmission(world, attempt, nowMs);
      for (const name of changedNodes(decision)) {
        const node = world.nodes.get(name);
        if (node) checkBookings(world, node, nowMs);
      }
      for (const event of commit.events) if (event.type === "job.changed") checkExtension(world, event, decision);
      for (const reservation of tables.liveReservations.values()) checkUse(reservation, nowMs);
      if (!commit.events.some(({ type }) => type === "reservation.opened")) return;
      if (inspecting) for (const node of world.nodes.values()) checkProcesses(node);
      else inspectNodes();
    },
  };
}
