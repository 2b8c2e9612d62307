import { describe } from "vitest";
import { archiveContract } from "./contract/archive.ts";
import { backupContract } from "./contract/backup.ts";
import { chartsContract } from "./contract/charts.ts";
import { ledgerContract } from "./contract/ledger.ts";
import { pruningContract } from "./contract/pruning.ts";
import { sharingContract } from "./contract/sharing.ts";
import { workflowContract } from "./contract/workflows.ts";
import { hasPostgres, tempDir, usePostgres } from "./harness.ts";

/** `place` gives the location of a new, empty store. */
function contract(place) {
  describe("ledger", () => ledgerContract(place));
  describe("archive", () => archiveContract(place));
  describe("charts", () => chartsContract(place));
  describe("pruning", () => pruningContract(place));
  describe("workflows", () => workflowContract(place));
  describe("backup", () => backupContract(place));
  describe("sharing", () => sharingContract(place));
}

describe("SQLite", () => contract(async () => ({ dataDir: tempDir() })));

describe.runIf(hasPostgres())("PostgreSQL", () => {
  const postgres = usePostgres();
  contract(async () => ({ dataDir: tempDir(), database: await postgres().createDatabase() }));
});
