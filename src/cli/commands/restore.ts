import { resolve } from "node:path";
import type { Command } from "commander";
import { formatDuration } from "../../model/base/quantities.ts";
import { InputError } from "../../model/base/refusal.ts";
import { counted } from "../../model/base/words.ts";
import { describeLosses } from "../../model/records/blob-loss.ts";
import type { Access } from "../../server/restore.ts";
import type { Revocations } from "../../store/store.ts";
import { localTime } from "../../wording/values.ts";
import { localPaths } from "../local/state.ts";
import { EXIT } from "../terminal/exit.ts";
import { report, warn } from "../terminal/output.ts";
import { databaseOption } from "./server.ts";

interface Flags {
  dataDir?: string;
  database?: string;
  blobs?: string;
  force?: boolean;
  acceptLoss?: boolean;
  dryRun?: boolean;
  json?: boolean;
}

/** A command that works on the store of a cluster whose servers are stopped. */
function storeCommand(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .option("--data-dir <dir>", "the server's data directory (default: the local cluster's)")
    .addOption(databaseOption());
}

export function register(program: Command): void {
  storeCommand(program, "restore", "Load a backup into a cluster whose servers are stopped")
    .argument("[file]", "what berth backup wrote")
    .option("--blobs <dir|s3://…>", "where long output is kept (default: in the data directory)")
    .option("--force", "replace the cluster that is there")
    .option("--accept-loss", "in place of a backup, take what is left of a database that has lost commits")
    .option("--json", "print the result as JSON")
    .action(async (file: string | undefined, flags: Flags) => {
      const dataDir = resolve(flags.dataDir ?? localPaths().server);
      if (file !== undefined && !flags.acceptLoss) await loadBackup(file, dataDir, flags);
      else if (file === undefined && flags.acceptLoss) await acceptLoss(dataDir, flags);
      else throw new InputError("give either a backup's file or --accept-loss");
    });
  storeCommand(program, "mend-time", "Set a stopped cluster's time back to this machine's clock")
    .option("--dry-run", "only say how far ahead it is")
    .option("--json", "print the result as JSON")
    .action(mend);
}

async function loadBackup(file: string, dataDir: string, flags: Flags): Promise<void> {
  const { database, blobs, force = false } = flags;
  if (database !== undefined && flags.dataDir === undefined) {
    throw new InputError("to restore into PostgreSQL, give the --data-dir of one of its servers too");
  }
  const { restore } = await import("../../server/restore.ts");
  const restored = await restore({ file, dataDir, database, blobs, force });
  const { lostBlobs } = restored;
  if (lostBlobs.length > 0)
    warn(`the backup lacks ${counted(lostBlobs.length, "blob")} with output or files:\n${describeLosses(lostBlobs)}`);
  await reportRestore(flags, { ...restored, dataDir }, [
    `Restored the cluster for ${dataDir} (jobs: ${restored.jobs}, blobs: ${restored.blobs}).`,
    ...describeEndings(restored.endings),
  ]);
  if (lostBlobs.length > 0) process.exitCode = EXIT.failed;
}

function describeEndings(endings: Revocations | undefined): string[] {
  if (!endings) {
    return [
      "No readable store of this cluster was there to say what has been ended since the backup was made, so all of this is valid again:",
      "  users who were removed, disabled or demoted since; users' and services' tokens that were replaced;",
      "  nodes that were removed; join, bridge and metrics tokens that were rotated.",
      "End those again before you resume any job. Sessions of the page and sign-in links have ended.",
    ];
  }
  const lists: [string, string[]][] = [
    ["users who were removed or disabled, and are disabled", endings.disabled],
    ["users who are no longer administrators", endings.demoted],
    ["users who keep their later Unix account", endings.unixUsers],
    ["users whose earlier tokens stay ended", endings.userTokens],
    ["tokens that stay rotated", endings.clusterTokens],
    ["services that need a new token", endings.serviceTokens],
    ["nodes whose credentials stay ended, and which you can remove", endings.nodes],
  ];
  return [
    `Access that was ended up to ${localTime(endings.knownUntil)} stays ended. Any that was ended later is valid again.`,
    ...lists.flatMap(([what, names]) => (names.length > 0 ? `  ${what}: ${names.join(", ")}` : [])),
  ];
}

async function acceptLoss(dataDir: string, flags: Flags): Promise<void> {
  if (flags.database !== undefined) throw new InputError("--accept-loss is for SQLite, and takes no --database");
  const { salvage } = await import("../../server/restore.ts");
  const salvaged = await salvage(dataDir);
  const { lostCommits, asOf } = salvaged;
  const state = asOf ? `its state of ${localTime(asOf)}` : "its first state";
  await reportRestore(flags, { ...salvaged, dataDir }, [
    `The cluster in ${dataDir} goes on from ${state}, without ${counted(lostCommits, "later commit")}.`,
    "Users and nodes that were removed or disabled, and tokens that were replaced, since then are back: end them again.",
  ]);
}

async function reportRestore(
  flags: Flags,
  outcome: Access & { dataDir: string; keptIn?: string },
  first: string[],
): Promise<void> {
  const { dataDir, keptIn, administrator, newTokenFiles, unreadableSecrets } = outcome;
  if (unreadableSecrets > 0) {
    const remedy = `append the old secrets.key to the one in ${dataDir}, or set them again`;
    warn(`the key of ${unreadableSecrets} of the secrets is missing; ${remedy}`);
  }
  const lines = [...first, "Unfinished jobs are suspended until berth resume, since they may have run."];
  if (keptIn) lines.push(`The damaged database is kept in ${keptIn}.`);
  if (newTokenFiles.length > 0) {
    lines.push(
      `Only the hashes of tokens are stored, so these files have new ones (admin.token is ${administrator}'s):`,
    );
  }
  await report(flags, outcome, [...lines, ...newTokenFiles.map((path) => `  ${path}`)].join("\n"));
}

async function mend({ database, dryRun = false, ...flags }: Flags): Promise<void> {
  if (database !== undefined && flags.dataDir === undefined) {
    throw new InputError("to mend a cluster in PostgreSQL, give the --data-dir of one of its servers too");
  }
  const dataDir = resolve(flags.dataDir ?? localPaths().server);
  const { mendTime } = await import("../../server/mend-time.ts");
  const { nowMs, aheadMs } = await mendTime({ dataDir, database }, dryRun);
  const result = { dataDir, now: new Date(nowMs).toISOString(), aheadMs, mended: aheadMs > 0 && !dryRun };
  await report(flags, result, describeMend(result));
}

function describeMend({ now, aheadMs, mended }: { now: string; aheadMs: number; mended: boolean }): string {
  const clock = `this machine's clock, which shows ${now}`;
  if (aheadMs === 0) return `Cluster time is not ahead of ${clock}. Nothing was changed.`;
  if (!mended) return `Cluster time is ${formatDuration(aheadMs)} ahead of ${clock}. Nothing was changed.`;
  return [
    `Set cluster time back by ${formatDuration(aheadMs)}, to ${clock}.`,
    "Jobs that ran early do not run again, and reservations whose windows closed early must be booked again.",
  ].join("\n");
}
