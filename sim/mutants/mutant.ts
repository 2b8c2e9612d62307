import type { Property } from "../engine/violation.ts";
import type { ScenarioName } from "../scenarios/all.ts";

export interface Patch {
  file: string;
  /** Must occur in the file exactly once. */
  find: string;
  put: string;
}

export interface Mutant {
  fault: string;
  /** Being caught by some other check does not count. */
  caughtBy: Property;
  /** Without one, the seeds are tried in turn. That suits a fault which one of the first few is sure to show. */
  scenario?: ScenarioName;
  patches: Patch[];
}

/** Runs what other patches have put off, in `state.afterPass`, until the end of the batch. */
export const AFTER_PASS: Patch = {
  file: "src/core/cluster.ts",
  find: "const { outbox } = this.state;",
  put: "for (const update of this.state.afterPass?.splice(0) ?? []) update(); const { outbox } = this.state;",
};
