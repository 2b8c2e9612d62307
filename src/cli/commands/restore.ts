import { resolve } from "node:path";
import type { Command } from "commander";
import { InputError } from "../../model/refusal.ts";
import type { Restored } from "../../server/restore.ts";
import { localPaths } from "../local/paths.ts";
import { report, warn } from "../output.ts";
import { databaseOption } from "./server.ts";

interface Flags {
  dataDir?: string;
  database?: string;
  blobs?: string;
  force?: boolean;
  json?: boolean;
}

export function register(program: Command): void {
  program
    .command("restore")
    .description("Load a backup into a cluster whose servers are stopped")
    .argument("<file>", "what berth backup wrote")
    .option("--data-dir <dir>", "the server's data directory (default: the local cluster's)")
    .addOption(databaseOption())
    .option("--blobs <dir|s3://…>", "where long output is kept (default: in the data directory)")
    .option("--force", "replace the cluster that is there")
    .option("--json", "print the result as JSON")
    .action(async (file: string, { database, blobs, force = false, ...flags }: Flags) => {
      if (database !== undefined && flags.dataDir === undefined) {
        throw new InputError("to restore into PostgreSQL, give the --data-dir of one of its servers too");
      }
      const dataDir = resolve(flags.dataDir ?? localPaths().server);
      const { restore } = await import("../../server/restore.ts");
      const restored = await restore({ file, dataDir, database, blobs, force });
      if (restored.missingBlobs > 0)
        warn(`the backup lacks ${restored.missingBlobs} of the blobs that hold long output`);
      if (restored.unreadableSecrets > 0) {
        const remedy = `append the old secrets.key to the one in ${dataDir}, or set them again`;
        warn(`the key of ${restored.unreadableSecrets} of the secrets is missing; ${remedy}`);
      }
      await report(flags, { ...restored, dataDir }, summary(restored, dataDir));
    });
}

function summary({ jobs, blobs, administrator, newTokenFiles }: Restored, dataDir: string): string {
  const lines = [
    `Restored the cluster for ${dataDir} (jobs: ${jobs}, blobs: ${blobs}).`,
    "Unfinished jobs are suspended until berth resume.",
    "Every token that worked when the backup was made works again.",
  ];
  if (newTokenFiles.length > 0) {
    lines.push(
      `A backup has only the hashes of tokens, so these files have new ones (admin.token is ${administrator}'s):`,
    );
  }
  return [...lines, ...newTokenFiles.map((path) => `  ${path}`)].join("\n");
}
