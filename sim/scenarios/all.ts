import { cancelChurn } from "./cancel-churn.ts";
import { catchingUp } from "./catching-up.ts";
import { clockChanges } from "./clock-changes.ts";
import { clockJumps } from "./clock-jumps.ts";
import { costlyNeighbour } from "./costly-neighbour.ts";
import { extension } from "./extension.ts";
import { lingeringWorkflow } from "./lingering-workflow.ts";
import { oneClientTakesEverySlot } from "./one-client.ts";
import { piledReplicas } from "./piled-replicas.ts";
import { podChurn } from "./pod-churn.ts";
import { RARE_CASES } from "./rare-cases.ts";
import { reservationRace } from "./reservation-race.ts";
import { reusedApplicationId } from "./reused-application-id.ts";

/** Incidents of other schedulers and races of our own, each run under all the checks of a seeded run. */
export const SCENARIOS = {
  "replicas-piled-on-one-host": piledReplicas,
  "reused-application-id": reusedApplicationId,
  "workflow-across-the-linger": lingeringWorkflow,
  "schedule-across-clock-changes": clockChanges,
  "clock-jumps": clockJumps,
  "one-client-takes-every-slot": oneClientTakesEverySlot,
  "catching-up": catchingUp,
  "costly-neighbour": costlyNeighbour,
  "create-and-cancel-churn": cancelChurn,
  "pod-churn": podChurn,
  "limit-changed-before-a-window": extension,
  "two-schedulers-and-a-reservation": reservationRace,
  ...RARE_CASES,
};

export type ScenarioName = keyof typeof SCENARIOS;
export const SCENARIO_NAMES = Object.keys(SCENARIOS) as ScenarioName[];
