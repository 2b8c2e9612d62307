import { ok, type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import { amountsOf, counted } from "../../model/base/words.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { matchNodes } from "../scheduling/matching.ts";
import { leaveBacklog } from "../scheduling/waiting.ts";
import type { Demand } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import { lists } from "../state/live/queue.ts";
import type { Reservation } from "../state/live/reservation.ts";
import type { State } from "../state/state.ts";

export function findReservation(state: State, name: string): Result<Reservation> {
  const reservation = state.reservations.get(name);
  return reservation ? ok(reservation) : refuse("not_found", `there is no reservation ${name}, or it has ended`);
}

export function fitsIn(reservation: Reservation, nodes: Iterable<Node>, demand: Demand): boolean {
  return matchNodes(demand, ({ shape }) => [...nodes].filter((node) => reservation.suits(node, shape))) !== undefined;
}

export function refuseBinding(reservation: Reservation, user: UserRecord, demand: Demand): Refused | undefined {
  const { name, record, nodes } = reservation;
  if (record.maintenance) return refuse("conflict", `${name} is a maintenance window, in which nothing runs`);
  if (!user.admin && user.name !== record.owner && !lists(record, { user: user.name, groups: user.groups })) {
    return refuse("forbidden", `the reservation ${name} is not for ${user.name}`);
  }
  if (demand.preemptible) return refuse("invalid", "a preemptible job cannot be bound to a reservation");
  if (fitsIn(reservation, nodes, demand)) return undefined;
  const [first] = nodes;
  const has = `${counted(nodes.size, "node")}${first ? `, ${first.name} with ${amountsOf(reservation.claimOn(first))}` : ""}`;
  const needs = `${amountsOf(demand.total)} on ${counted(demand.size, "node")}`;
  return refuse(
    "over_limit",
    `the job is too large for the reservation ${name}, or does not suit it: it needs ${needs}, and ${name} has ${has}`,
  );
}

/** The reservation of that name, if this user may run this demand in it. */
export function findReservationFor(state: State, name: string, user: UserRecord, demand: Demand): Result<Reservation> {
  const found = findReservation(state, name);
  return (found.ok && refuseBinding(found.value, user, demand)) || found;
}

/** Attempts that are running stay charged as they were. The caller settles the job. */
export function detach(state: State, job: Job): void {
  if (!job.reservation) return;
  state.emit({ type: "job.unbound", job: job.record.id, reservation: job.reservation.record.id });
  leaveBacklog(state, job);
  job.reservation.jobs.delete(job);
  job.reservation = null;
  job.record.reservation = null;
}

export function attach(state: State, job: Job, reservation: Reservation): void {
  if (job.reservation === reservation) return;
  const { record } = reservation;
  detach(state, job);
  leaveBacklog(state, job);
  reservation.jobs.add(job);
  job.reservation = reservation;
  job.record.reservation = { id: record.id, name: record.name };
  state.emit({ type: "job.bound", job: job.record.id, reservation: record.id });
}
