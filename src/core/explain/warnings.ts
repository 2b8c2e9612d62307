import { isoTime } from "../../model/record-views.ts";
import { excess } from "../../model/resources.ts";
import { fleetsFor } from "../fleets/template.ts";
import type { Job } from "../jobs/job.ts";
import { seatOn } from "../scheduling/demand.ts";
import { chargeVaries, leastCharge } from "../scheduling/rules.ts";
import { firstConflict } from "../scheduling/timeline.ts";
import type { State } from "../state.ts";
import { amountOf, listed } from "../words.ts";
import { reservedAgainst } from "./blockers.ts";
import { limitThatFits } from "./finding.ts";
import { type Applicant, misfit } from "./misfit.ts";

/** Only the reserved nodes are looked at, so that a submission costs the same on a cluster of any size. */
function reservationWarnings(state: State, job: Applicant & { service: boolean }): string[] {
  const { demand } = job;
  const [part] = demand.parts;
  if (!part || job.reservation) return [];
  const spare = state.index.countSuitable(part) - part.count;
  const mayBeStopped = !Number.isFinite(demand.limitMs) && !job.service;
  let mostReserved = 0;
  for (const { nodes } of state.reservations.values()) mostReserved += nodes.size;
  if (mostReserved <= spare && !mayBeStopped) return [];
  const reserved = new Set([...state.reservations.values()].flatMap(({ nodes }) => [...nodes]));
  const seats = [...reserved]
    .filter((node) => node.usable && node.suits(part.shape))
    .map((node) => seatOn(node, part.shape));
  const blockers = seats.map((seat) => reservedAgainst(job, seat, state.nowMs));
  const blocked = blockers.filter((blocker) => blocker !== undefined).sort((a, b) => (b.gapMs ?? 0) - (a.gapMs ?? 0));
  const decisive = blocked[blocked.length - spare - 1];
  if (decisive) {
    const limit = limitThatFits(decisive.gapMs ?? 0);
    return [
      `it must wait, as ${decisive.text}${limit ? `; a limit of ${limit} or less (--time ${limit}) would let it in` : ""}`,
    ];
  }
  if (!mayBeStopped) return [];
  const forever = { fromMs: state.nowMs, lengthMs: Number.POSITIVE_INFINITY };
  const [first] = seats
    .flatMap(({ node, booking }, place) => (blockers[place] ? [] : (firstConflict(node, booking, forever) ?? [])))
    .sort((a, b) => a.atMs - b.atMs);
  if (!first) return [];
  const names = listed(first.reservations.map(({ name }) => name));
  return [
    `it has no --time limit; on a node of the reservation ${names} it will be stopped and requeued by ${isoTime(first.atMs)}`,
  ];
}

/** What a submitter should know at once about a job that is being accepted. */
export function warningsFor(state: State, job: Applicant & { service: boolean }): string[] {
  const unfit = misfit(state, job);
  if (unfit && fleetsFor(state, job.demand).length === 0) return [`${unfit.reason}; it will wait in case one joins`];
  return state.reservations.size > 0 && !unfit ? reservationWarnings(state, job) : [];
}

/** What whole nodes and blocks are charged depends on the nodes, which may change, so this is no refusal. */
export function chargeWarnings(state: State, job: Job): string[] {
  if (!chargeVaries(state, job)) return [];
  const least = leastCharge(state, job);
  return job.quotas.flatMap(({ max, title }) => {
    const resource = excess({}, least, max);
    if (!resource) return [];
    const [charged, most] = [least, max].map((amounts) => amountOf(resource, amounts[resource] as number));
    return `on the present nodes it would be charged ${charged}, but ${title} is ${most}; it will wait in case a smaller one joins`;
  });
}
