import { burn, fuelFor, PRICES } from "../../model/base/fuel.ts";
import { meteredStep } from "../../model/expressions/budget.ts";
import { jobOf } from "../state/agenda.ts";
import type { AgendaItem, Recalled } from "../state/live/controller.ts";
import type { State } from "../state/state.ts";
import { settle } from "./jobs.ts";
import { catchUp } from "./suspension.ts";

function attend(state: State, item: AgendaItem, recalled: Recalled): void {
  const job = jobOf(item);
  catchUp(state, job);
  if (item === job && state.jobs.dependencies.update(job)) settle(state, job);
  if (state.isLive(job) && (job.controller.attend?.(item, recalled) ?? true)) settle(state, job);
}

/** Works through the agenda for as long as the users' turns last, and charges each for their own. */
export function runAgenda(state: State, recalled: Recalled): void {
  for (const item of state.agenda.turns(state.nowMs)) {
    const fuel = fuelFor(() => {
      burn(PRICES.visit);
      state.outbox.priced(() => meteredStep(() => attend(state, item, recalled)));
    });
    state.agenda.throttle.charge(jobOf(item).record.user, fuel);
  }
}
