import { excess } from "../../model/base/resources.ts";
import { amountOf, listed } from "../../model/base/words.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import { chargeVaries, leastCharge, windowInTheWay } from "../allocation/rules.ts";
import { firstConflict } from "../allocation/windows.ts";
import { fleetsFor } from "../fleets/template.ts";
import { placementOn } from "../state/live/allocation.ts";
import type { DemandPart } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";
import { type Blocker, limitThatFits, reservedAgainst } from "./blockers.ts";
import { type Candidate, misfit } from "./misfit.ts";

/** Why reservations make a job wait, if they leave it too few nodes. The search ends as soon as it has enough. */
function keptOut(state: State, job: Candidate, { shape, count }: DemandPart): string | undefined {
  const blocked: Blocker[] = [];
  let lacking = count;
  for (const node of state.index.usable()) {
    if (!node.suits(shape)) continue;
    const blocker = reservedAgainst(job, placementOn(node, shape), state.nowMs);
    if (blocker) blocked.push(blocker);
    else if (--lacking === 0) return undefined;
  }
  const decisive = blocked.sort((a, b) => (b.gapMs ?? 0) - (a.gapMs ?? 0))[lacking - 1];
  const limit = limitThatFits(decisive?.gapMs ?? 0);
  const advice = limit ? `; a limit of ${limit} or less (--time ${limit}) would let it in` : "";
  return decisive && `it must wait, as ${decisive.text}${advice}`;
}

/** The first window for which work without a limit may be stopped. */
function clearedAway(state: State, job: Candidate, { shape }: DemandPart): string | undefined {
  const forever = { fromMs: state.nowMs, lengthMs: Number.POSITIVE_INFINITY };
  for (const { nodes } of [...state.reservations.values()].sort((a, b) => a.startMs - b.startMs)) {
    for (const node of nodes) {
      const placement = placementOn(node, shape);
      const mayStart = node.usable && node.suits(shape) && !windowInTheWay(job, placement, state.nowMs);
      const window = mayStart && firstConflict(node, placement.booking, forever);
      if (!window) continue;
      const names = listed(window.reservations.map(({ name }) => name));
      return `it has no --time limit; on a node of the reservation ${names} it will be stopped and requeued by ${isoTime(window.atMs)}`;
    }
  }
  return undefined;
}

function reservationWarnings(state: State, job: Candidate & Pick<Job, "traits">): string[] {
  const [part] = job.demand.parts;
  if (!part || job.reservation) return [];
  const mayBeStopped = !Number.isFinite(job.demand.limitMs) && !job.traits.longRunning;
  const warning = keptOut(state, job, part) ?? (mayBeStopped ? clearedAway(state, job, part) : undefined);
  return warning ? [warning] : [];
}

/** What a submitter should know at once about a job that is being accepted. */
export function warningsFor(state: State, job: Candidate & Pick<Job, "traits">): string[] {
  const unfit = misfit(state, job);
  if (unfit && fleetsFor(state, job.demand).length === 0)
    return [`${unfit.reason}; it will wait${unfit.code === "closed" ? " for that" : " in case one joins"}`];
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
