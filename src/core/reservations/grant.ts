import type { ReservationId } from "../../model/base/ids.ts";
import { ok, type Result, refuse } from "../../model/base/refusal.ts";
import type { UserRecord } from "../../model/records/user.ts";
import type { ReservationRecord } from "../../model/reservation/record.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import type { Request, ReservationTerms } from "../../model/wire/requests.ts";
import type { ReservationView } from "../../model/wire/views.ts";
import { findReservation, fitsIn } from "../lifecycle/binding.ts";
import type { Node } from "../state/live/node.ts";
import { Reservation } from "../state/live/reservation.ts";
import type { Handler, State } from "../state/state.ts";
import { refuseOverAllowance, refuseUnentitled } from "./allowance.ts";
import { earliestStartMs, type Proposal } from "./availability.ts";
import { chooseNodes, type Pool, poolFor } from "./choice.ts";
import { slotFor } from "./repair.ts";
import { advanceWindows, claimNodes, endReservation, liveReservationView, publish } from "./windows.ts";

/** A start this far back is taken for now: clocks differ, and requests take time. */
const LATENESS_MS = 60_000;

function windowStarts(
  terms: ReservationTerms,
  pool: Pool,
  base: Omit<Proposal, "startsMs">,
  preempt: boolean,
): Result<number[]> {
  const { openings, durationMs } = terms;
  const { nowMs, self } = base;
  if (openings === "now" || openings === "earliest") {
    const soonestMs =
      openings === "now" ? nowMs : earliestStartMs(pool.nodes, pool.count, { ...base, startsMs: [nowMs] });
    // With no start that works, asking for now gives the refusal that names the cause.
    return ok([Number.isFinite(soonestMs) && !preempt ? soonestMs : nowMs]);
  }
  const [firstMs, ...later] = openings;
  if (firstMs === undefined) return refuse("invalid", "the reservation would have no window");
  const isPresentWindow = firstMs === self?.startMs;
  if (isPresentWindow ? firstMs + durationMs <= nowMs : firstMs < nowMs - LATENESS_MS) {
    return refuse(
      "invalid",
      `the window at ${isoTime(firstMs)} ${isPresentWindow ? "would be over" : "is in the past"}`,
    );
  }
  const startsMs = [isPresentWindow ? firstMs : Math.max(firstMs, nowMs), ...later];
  const overlapping = startsMs.find((atMs, place) => place > 0 && atMs < (startsMs[place - 1] as number) + durationMs);
  if (overlapping === undefined) return ok(startsMs);
  return refuse("invalid", `the window at ${isoTime(overlapping)} would open before the one before it has closed`);
}

function isSameBooking(
  terms: ReservationTerms,
  { startsMs, durationMs, target, maintenance }: ReservationRecord,
): boolean {
  const asked = [terms.openings, terms.durationMs, terms.target, terms.maintenance];
  return JSON.stringify(asked) === JSON.stringify([startsMs, durationMs, target, maintenance]);
}

/** When and where. A change of who may use a reservation leaves both alone, even if it is degraded. */
function findPlace(
  state: State,
  terms: ReservationTerms,
  owner: string,
  self: Reservation | undefined,
  preempt: boolean,
): Result<{ startsMs: number[]; nodes: Node[] | null }> {
  if (self && isSameBooking(terms, self.record)) return ok({ startsMs: self.record.startsMs, nodes: null });
  const pool = poolFor(state, terms.target, terms.maintenance, state.accessOf(owner));
  if (!pool.ok) return pool;
  const base = { target: terms.target, durationMs: terms.durationMs, self, nowMs: state.nowMs };
  const starts = windowStarts(terms, pool.value, base, preempt);
  if (!starts.ok) return starts;
  const nodes = chooseNodes(pool.value, { ...base, startsMs: starts.value }, preempt);
  return nodes.ok ? ok({ startsMs: starts.value, nodes: nodes.value }) : nodes;
}

function blankRecord(
  state: State,
  name: string,
  owner: string,
): Omit<ReservationRecord, keyof ReservationTerms | "startsMs"> {
  const id = (state.counters.lastReservation + 1) as ReservationId;
  return {
    id,
    name,
    owner,
    nodes: [],
    state: "waiting",
    degraded: false,
    used: false,
    createdAtMs: state.nowMs,
    endedAtMs: null,
  };
}

/** Checks and books in one step, so that no placement and no other reservation can come between. */
function book(
  state: State,
  caller: UserRecord,
  name: string,
  terms: ReservationTerms,
  preempt: boolean,
): Result<ReservationView> {
  const unentitled = refuseUnentitled(caller, {
    preempt,
    maintenance: terms.maintenance,
    allNodes: terms.target.kind === "all",
  });
  if (unentitled) return unentitled;
  const stranger = terms.users.find(
    (user) => !state.users.has(user) && !state.reservations.get(name)?.record.users.includes(user),
  );
  if (stranger) return refuse("not_found", `there is no user ${stranger}`);
  const self = state.reservations.get(name);
  const place = findPlace(state, terms, self?.record.owner ?? caller.name, self, preempt);
  if (!place.ok) return place;

  const { openings: _openings, ...settings } = terms;
  const { startsMs } = place.value;
  const draft = new Reservation({ ...(self?.record ?? blankRecord(state, name, caller.name)), ...settings, startsMs });
  const nodes = place.value.nodes ?? [...(self?.nodes ?? [])];
  if (place.value.nodes) draft.record.nodes = nodes.map((node) => slotFor(draft, node));
  if (draft.startMs > state.nowMs) draft.record.state = "waiting";
  const overAllowance = refuseOverAllowance(state, caller, draft.record);
  if (overAllowance) return overAllowance;
  const misfit =
    place.value.nodes && [...(self?.jobs ?? [])].find((job) => terms.maintenance || !fitsIn(draft, nodes, job.demand));
  if (misfit)
    return refuse("conflict", `job ${misfit.record.id} is bound to ${name} and would no longer fit; unbind it first`);

  const reservation = self ?? draft;
  Object.assign(reservation.record, draft.record);
  state.counters.lastReservation = Math.max(state.counters.lastReservation, reservation.record.id);
  state.reservations.add(reservation);
  publish(state, reservation, self ? "changed" : "granted");
  claimNodes(state, reservation, nodes);
  advanceWindows(state, reservation);
  return ok(liveReservationView(reservation));
}

function findOwnReservation(state: State, caller: UserRecord, name: string): Result<Reservation> {
  const found = findReservation(state, name);
  if (!found.ok || caller.admin || found.value.record.owner === caller.name) return found;
  return refuse("forbidden", `the reservation ${name} belongs to ${found.value.record.owner}`);
}

export const reserve: Handler<"reserve"> = (state, caller, request) => {
  const { name, terms, preempt, replace } = request;
  if (!state.reservations.has(name)) return book(state, caller, name, terms, preempt);
  if (!replace) return refuse("conflict", `there is already a reservation ${name}`);
  return changeReservation(state, caller, request);
};

export function changeReservation(
  state: State,
  caller: UserRecord,
  { name, terms, preempt }: Omit<Request<"changeReservation">, "type">,
): Result<ReservationView> {
  const found = findOwnReservation(state, caller, name);
  if (!found.ok) return found;
  const { startsMs, durationMs, repeat, target, users, groups, maintenance, removeOnIdle } = found.value.record;
  const before = { openings: startsMs, durationMs, repeat, target, users, groups, maintenance, removeOnIdle };
  const given = Object.entries(terms).filter(([, value]) => value !== undefined);
  return book(state, caller, name, { ...before, ...Object.fromEntries(given) }, preempt);
}

export function cancelReservation(state: State, caller: UserRecord, name: string): Result<ReservationView> {
  const found = findOwnReservation(state, caller, name);
  if (!found.ok) return found;
  endReservation(state, found.value, "cancelled");
  return ok(liveReservationView(found.value));
}

/** For a user who is being removed, and so has no jobs in any of them. */
export function unlistUser(state: State, user: string): void {
  for (const reservation of state.reservations.values()) {
    const { record } = reservation;
    if (!record.users.includes(user)) continue;
    record.users = record.users.filter((name) => name !== user);
    publish(state, reservation, "changed");
  }
}
