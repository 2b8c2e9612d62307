import { describe } from "vitest";
import { archiveContract } from "./contract/archive.ts";
import { backupContract } from "./contract/backup.ts";
import { chartsContract } from "./contract/charts.ts";
import { leaderContract } from "./contract/leader.ts";
import { openingContract } from "./contract/ledger.ts";
import { boundedPruningContract } from "./contract/pruning.ts";
import { sharingContract } from "./contract/sharing.ts";
import { workflowArchiveContract } from "./contract/workflows.ts";
import { hasPostgres, tempDir, usePostgres } from "./harness.ts";

/** `place` gives the location of a new, empty store. */
function contract(place) {
  leaderContract(place);
  describe("opening", () => openingContract(place));
  describe("archive", () => archiveContract(place));
  describe("charts", () => chartsContract(place));
  describe("bounded pruning", () => boundedPruningContract(place));
  describe("workflows in the archive", () => workflowArchiveContract(place));
  describe("backup", () => backupContract(place));
  describe("sharing", () => sharingContract(place));
}

describe("SQLite", () => contract(async () => ({ dataDir: tempDir() })));

describe.runIf(hasPostgres())("PostgreSQL", () => {
  const postgres = usePostgres();
  contract(async () => ({ dataDir: tempDir(), database: await postgres().createDatabase() }));
});
