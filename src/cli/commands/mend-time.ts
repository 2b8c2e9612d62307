import { resolve } from "node:path";
import type { Command } from "commander";
import { formatDuration } from "../../model/base/quantities.ts";
import { InputError } from "../../model/base/refusal.ts";
import { localPaths } from "../local/paths.ts";
import { report } from "../terminal/output.ts";
import { databaseOption } from "./server.ts";

interface Flags {
  dataDir?: string;
  database?: string;
  dryRun?: boolean;
  json?: boolean;
}

export function register(program: Command): void {
  program
    .command("mend-time")
    .description("Set a stopped cluster's time back to this machine's clock")
    .option("--data-dir <dir>", "the server's data directory (default: the local cluster's)")
    .addOption(databaseOption())
    .option("--dry-run", "only say how far ahead it is")
    .option("--json", "print the result as JSON")
    .action(async ({ database, dryRun = false, ...flags }: Flags) => {
      if (database !== undefined && flags.dataDir === undefined) {
        throw new InputError("to mend a cluster in PostgreSQL, give the --data-dir of one of its servers too");
      }
      const dataDir = resolve(flags.dataDir ?? localPaths().server);
      const { mendTime } = await import("../../server/mend-time.ts");
      const { nowMs, aheadMs } = await mendTime({ dataDir, database }, dryRun);
      const result = { dataDir, now: new Date(nowMs).toISOString(), aheadMs, mended: aheadMs > 0 && !dryRun };
      await report(flags, result, summary(result));
    });
}

function summary({ now, aheadMs, mended }: { now: string; aheadMs: number; mended: boolean }): string {
  const clock = `this machine's clock, which shows ${now}`;
  if (aheadMs === 0) return `Cluster time is not ahead of ${clock}. Nothing was changed.`;
  if (!mended) return `Cluster time is ${formatDuration(aheadMs)} ahead of ${clock}. Nothing was changed.`;
  return [
    `Set cluster time back by ${formatDuration(aheadMs)}, to ${clock}.`,
    "Jobs that ran early do not run again, and reservations whose windows closed early must be booked again.",
  ].join("\n");
}
