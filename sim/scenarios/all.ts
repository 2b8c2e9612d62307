import type { Situation } from "../engine/situations.ts";
import type { Failure } from "../run/script.ts";
import { cancelChurn } from "./cancel-churn.ts";
import { catchingUp } from "./catching-up.ts";
import { clockChanges } from "./clock-changes.ts";
import { clockJumps } from "./clock-jumps.ts";
import { costlyNeighbour } from "./costly-neighbour.ts";
import { EXTENSION_REACHES, extension } from "./extension.ts";
import { lingeringWorkflow } from "./lingering-workflow.ts";
import { oneClientTakesEverySlot } from "./one-client.ts";
import { piledReplicas } from "./piled-replicas.ts";
import { CHURN_REACHES, podChurn } from "./pod-churn.ts";
import { playCorner, RARE_CASES, type RareCaseName } from "./rare-cases.ts";
import { reservationRace } from "./reservation-race.ts";
import { reusedApplicationId } from "./reused-application-id.ts";

/** Incidents of other schedulers and races of our own, each played under all the checks of a seeded run. */
const SCENARIOS = {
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
};

export type ScenarioName = keyof typeof SCENARIOS | RareCaseName;
export const SCENARIO_NAMES = Object.keys({ ...SCENARIOS, ...RARE_CASES }) as ScenarioName[];

/** A scenario that fails unless it reaches this situation, if there is one. */
export function scenarioFor(situation: Situation): ScenarioName | undefined {
  if (CHURN_REACHES.includes(situation)) return "pod-churn";
  if (EXTENSION_REACHES.includes(situation)) return "limit-changed-before-a-window";
  const [name] = Object.entries(RARE_CASES).find(([, { reaches }]) => reaches.some((each) => each === situation)) ?? [];
  return name as RareCaseName | undefined;
}

export function runScenario(name: ScenarioName): Promise<Failure | null> {
  return name in RARE_CASES
    ? playCorner(RARE_CASES[name as RareCaseName])
    : SCENARIOS[name as keyof typeof SCENARIOS]();
}
