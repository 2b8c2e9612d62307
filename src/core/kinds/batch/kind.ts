import { BaseController } from "../../lifecycle/base-controller.ts";
import { type KindModule, NO_TRAITS } from "../../state/live/kind.ts";
import type { State } from "../../state/state.ts";

/** A lone task, or an array of tasks that do not depend on one another. */
export function batchKind(state: State): KindModule<"batch"> {
  return {
    traits: NO_TRAITS,
    newRecord: (common) => Object.assign(common, { kind: "batch" as const }),
    control: (job) => new BaseController(state, job),
  };
}
