import { covers } from "../../model/base/resources.ts";
import { admits } from "../../model/node/access.ts";
import type { ReservationRecord } from "../../model/reservation/record.ts";
import type { Node } from "../state/live/node.ts";
import type { Reservation } from "../state/live/reservation.ts";
import type { State } from "../state/state.ts";
import { obstaclesOn } from "./availability.ts";
import { couldServe } from "./choice.ts";
import { claimNodes, publish } from "./windows.ts";

type ReservedNode = ReservationRecord["nodes"][number];

export function slotFor(reservation: Reservation, node: Node): ReservedNode {
  return { name: node.name, capacity: reservation.claimOn(node) };
}

function holder(state: State, slot: ReservedNode): Node | undefined {
  return slot.removed ? undefined : state.nodes.get(slot.name);
}

function isSound(state: State, reservation: Reservation, slot: ReservedNode): boolean {
  const node = holder(state, slot);
  const { maintenance, target } = reservation.record;
  if (!node) return maintenance;
  return maintenance || (node.usable && covers(node.capacity, slot.capacity) && couldServe(node, target));
}

/** The nodes that could join a reservation now, with nothing in the way. */
function spareNodes(state: State, reservation: Reservation): Node[] {
  const proposal = { ...reservation.record, self: reservation, nowMs: state.nowMs };
  const access = state.accessOf(reservation.record.owner);
  return [...state.index.usable()].filter(
    (node) =>
      !reservation.nodes.has(node) &&
      admits(node.record, access) &&
      couldServe(node, proposal.target) &&
      obstaclesOn(node, proposal).length === 0,
  );
}

/** The slots as they should be now: unsound ones refilled where possible, and for all nodes, newcomers added. */
function refill(state: State, reservation: Reservation): { slots: ReservedNode[]; added: Node[] } {
  const { nodes: slots, target } = reservation.record;
  const isVacant = (slot: ReservedNode): boolean => !isSound(state, reservation, slot) || !holder(state, slot);
  if (target.kind !== "all" && !slots.some(isVacant)) return { slots, added: [] };
  const spares = spareNodes(state, reservation);
  if (target.kind === "all") {
    const kept = slots.filter((slot) => holder(state, slot));
    return { slots: [...kept, ...spares.map((node) => slotFor(reservation, node))], added: spares };
  }
  const added: Node[] = [];
  const refilled = slots.map((slot) => {
    if (!isVacant(slot)) return slot;
    // A namesake may fill only its own slot, so that no name is listed twice.
    const isFree = (node: Node): boolean => node.name === slot.name || slots.every(({ name }) => name !== node.name);
    const spare = spares.find((node) => !added.includes(node) && isFree(node) && covers(node.capacity, slot.capacity));
    if (!spare) return slot;
    added.push(spare);
    return { name: spare.name, capacity: slot.capacity };
  });
  return { slots: refilled, added };
}

function repair(state: State, reservation: Reservation): void {
  const { record } = reservation;
  const { slots, added } = refill(state, reservation);
  if (added.length > 0 || slots.length !== record.nodes.length) {
    const kept = slots.flatMap((slot) => holder(state, slot) ?? []);
    record.nodes = slots;
    publish(state, reservation, "moved");
    claimNodes(state, reservation, [...kept, ...added]);
  }
  const missing = slots.filter((slot) => !isSound(state, reservation, slot)).map(({ name }) => name);
  if (record.degraded === missing.length > 0) return;
  const { id, name } = record;
  record.degraded = missing.length > 0;
  state.reservations.save(reservation);
  state.emit(
    record.degraded ? { type: "reservation.degraded", id, name, missing } : { type: "reservation.repaired", id, name },
  );
}

export function vacateSlots(state: State, node: Node): void {
  for (const reservation of [...node.reservations]) {
    const { record } = reservation;
    record.nodes = record.nodes.map((slot) => (slot.name === node.name ? { ...slot, removed: true } : slot));
    publish(state, reservation, "moved");
    claimNodes(
      state,
      reservation,
      [...reservation.nodes].filter((other) => other !== node),
    );
  }
}

/** Replaces the reserved nodes that have gone out of service. It runs before a pass, which would fill the spares. */
export function repairReservations(state: State): void {
  while (state.repairDue) {
    state.repairDue = false;
    for (const reservation of state.reservations.values()) repair(state, reservation);
  }
}
