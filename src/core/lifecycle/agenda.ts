import { burn, fuelFor, PRICES } from "../../model/base/fuel.ts";
import { meteredStep } from "../../model/expressions/budget.ts";
import { fireIfDue } from "../kinds/schedule/runs.ts";
import { advance } from "../kinds/workflow/engine.ts";
import type { Step } from "../kinds/workflow/workflow.ts";
import { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";
import type { Recalled } from "./apps.ts";
import { settle } from "./jobs.ts";
import { catchUp } from "./suspension.ts";

/**
 * The agenda has the work that the core does for users between their requests: steps that have been woken, jobs
 * whose time has come, and jobs that have yet to follow another's end or suspension.
 * None of it is stored, since loading wakes whatever may have something to do.
 */

function jobOf(item: Step | Job): Job {
  return item instanceof Job ? item : item.workflow.job;
}

function attend(state: State, item: Step | Job, recalled: Recalled): void {
  catchUp(state, jobOf(item));
  if (!(item instanceof Job)) advance(state, item, recalled);
  else {
    if (state.dependencies.update(item)) settle(state, item);
    if (state.isLive(item) && fireIfDue(state, item, recalled)) settle(state, item);
  }
}

function attendFor(state: State, item: Step | Job, recalled: Recalled): void {
  const { user } = jobOf(item).record;
  const fuel = fuelFor(() => {
    burn(PRICES.visit);
    state.outbox.priced(() => meteredStep(() => attend(state, item, recalled)));
  });
  state.throttle.charge(user, fuel);
}

/** Gives each user a turn. First comes what asked the store something, while the answer holds. */
export function tendAgenda(state: State, recalled: Recalled): void {
  const { agenda, awaitingPast, throttle, nowMs } = state;
  const answered = [...awaitingPast];
  awaitingPast.clear();
  for (const item of answered) attendFor(state, item, recalled);
  for (const user of agenda.users()) {
    for (const item of agenda.take(user, () => throttle.fuelLeft(user, nowMs) > 0)) {
      item.woken = false;
      attendFor(state, item, recalled);
    }
  }
  agenda.rotate(throttle.endBatch(nowMs));
}
