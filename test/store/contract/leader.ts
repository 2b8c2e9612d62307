import { describe } from "vitest";
import { historyContract } from "./history.ts";
import { ledgerContract } from "./ledger.ts";
import { pruningContract } from "./pruning.ts";
import { workflowContract } from "./workflows.ts";

/** What a leader and the audit ask of a store. `place` gives the location of a new, empty one. */
export function leaderContract(place) {
  describe("ledger", () => ledgerContract(place));
  describe("history", () => historyContract(place));
  describe("pruning", () => pruningContract(place));
  describe("workflows", () => workflowContract(place));
}
