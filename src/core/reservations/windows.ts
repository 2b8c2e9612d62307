import { reservationView } from "../../model/wire/record-views.ts";
import type { ReservationView } from "../../model/wire/views.ts";
import { planClearance } from "../allocation/clearance.ts";
import { detach } from "../lifecycle/binding.ts";
import { settle } from "../lifecycle/jobs.ts";
import { type Node, UNCLAIMED } from "../state/live/node.ts";
import type { Reservation } from "../state/live/reservation.ts";
import type { State } from "../state/state.ts";

/** With `removeOnIdle`, how long an open window waits for its first job. */
const FIRST_JOB_PATIENCE_MS = 60_000;

function firstClaimOn({ reservations }: Node): Node["claimed"] {
  const whole = [...reservations].filter(({ record }) => record.target.kind !== "part");
  const [first] = whole.sort((a, b) => a.startMs - b.startMs);
  return first ? { fromMs: first.startMs, untilMs: first.endMs } : UNCLAIMED;
}

/** Makes these the nodes that a reservation claims, and has the old and the new ones plan for it afresh. */
export function claimNodes(state: State, reservation: Reservation, nodes: readonly Node[]): void {
  const affected = new Set([...reservation.nodes, ...nodes]);
  for (const node of reservation.nodes) node.reservations.delete(reservation);
  reservation.nodes.clear();
  for (const node of nodes) {
    reservation.nodes.add(node);
    node.reservations.add(reservation);
  }
  for (const node of affected) {
    node.claimed = firstClaimOn(node);
    node.knownOpenings = null;
    planClearance(state, node);
    state.index.freed(node);
  }
  state.passDue = true;
  state.repairDue = true;
}

/** Stores a reservation whose terms or nodes have changed, with an event that keeps them as they are now. */
export function publish(state: State, reservation: Reservation, how: "granted" | "changed" | "moved"): void {
  state.reservations.save(reservation);
  state.emit({ type: `reservation.${how}`, reservation: { ...reservation.record } });
}

function announce(state: State, reservation: Reservation, what: "opened" | "closed" | "ended" | "cancelled"): void {
  state.reservations.save(reservation);
  state.emit({ type: `reservation.${what}`, id: reservation.record.id, name: reservation.name });
}

/** Its jobs become ordinary ones. Those that are running go on, unless another reservation needs them gone. */
function releaseJobs(state: State, reservation: Reservation): void {
  for (const job of [...reservation.jobs]) {
    detach(state, job);
    settle(state, job);
  }
}

export function endReservation(state: State, reservation: Reservation, how: "ended" | "cancelled"): void {
  const { record } = reservation;
  Object.assign(record, { state: how, endedAtMs: state.nowMs, startsMs: [reservation.startMs] });
  announce(state, reservation, how);
  state.reservations.evict(reservation);
  releaseJobs(state, reservation);
  claimNodes(state, reservation, []);
}

function closeWindow(state: State, reservation: Reservation): void {
  const { record } = reservation;
  if (record.startsMs.length === 1) {
    endReservation(state, reservation, "ended");
    return;
  }
  Object.assign(record, { state: "waiting", startsMs: record.startsMs.slice(1), used: false });
  announce(state, reservation, "closed");
  releaseJobs(state, reservation);
  claimNodes(state, reservation, [...reservation.nodes]);
}

/** When its present window is over: at its end, or earlier if it is to go when idle. */
function closesAtMs({ record, jobs, startMs, endMs }: Reservation): number {
  if (!record.removeOnIdle || jobs.size > 0) return endMs;
  return Math.min(endMs, record.used ? startMs : startMs + FIRST_JOB_PATIENCE_MS);
}

/** Brings a reservation up to the present, however many windows have gone by, and sets its next timer. */
export function advanceWindows(state: State, reservation: Reservation): void {
  const { record } = reservation;
  while (record.endedAtMs === null && closesAtMs(reservation) <= state.nowMs) closeWindow(state, reservation);
  if (record.endedAtMs !== null) return;
  if (record.state === "waiting" && reservation.startMs <= state.nowMs) {
    record.state = "active";
    announce(state, reservation, "opened");
    reservation.passDue = true;
    state.passDue = true;
  }
  reservation.generation = state.nextGeneration();
  const atMs = record.state === "active" ? closesAtMs(reservation) : reservation.startMs;
  advanceAt(state, record.name, reservation.generation, atMs);
}

function advanceAt(state: State, name: string, generation: number, atMs: number): void {
  state.timers.set({
    atMs,
    isCurrent: () => state.reservations.get(name)?.generation === generation,
    fire: () => advanceWindows(state, state.reservations.get(name) as Reservation),
  });
}

export function closeIdleWindows(state: State): void {
  for (const reservation of state.reservations.values()) {
    if (closesAtMs(reservation) <= state.nowMs) advanceWindows(state, reservation);
  }
}

export function liveReservationView({ record, jobs }: Reservation): ReservationView {
  const ids = [...jobs].map((job) => job.record.id).sort((a, b) => a - b);
  return reservationView(record, ids.slice(0, 1000));
}
