import type { Failure } from "../run.ts";
import { cancelChurn } from "./cancel-churn.ts";
import { clockChanges } from "./clock-changes.ts";
import { lingeringWorkflow } from "./lingering-workflow.ts";
import { oneClientTakesEverySlot } from "./one-client.ts";
import { piledReplicas } from "./piled-replicas.ts";
import { reservationRace } from "./reservation-race.ts";
import { reusedApplicationId } from "./reused-application-id.ts";

/** Incidents of other schedulers, each played under all the checks of a seeded run. */
const SCENARIOS = {
  "replicas-piled-on-one-host": piledReplicas,
  "reused-application-id": reusedApplicationId,
  "workflow-across-the-linger": lingeringWorkflow,
  "schedule-across-clock-changes": clockChanges,
  "one-client-takes-every-slot": oneClientTakesEverySlot,
  "create-and-cancel-churn": cancelChurn,
  "two-schedulers-and-a-reservation": reservationRace,
};

export type ScenarioName = keyof typeof SCENARIOS;
export const SCENARIO_NAMES = Object.keys(SCENARIOS) as ScenarioName[];

export function runScenario(name: ScenarioName): Promise<Failure | null> {
  return SCENARIOS[name]();
}
