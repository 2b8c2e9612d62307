import type { Command } from "commander";
import { formatSize } from "../../model/base/quantities.ts";
import { counted } from "../../model/base/words.ts";
import { describeLosses } from "../../model/records/blob-loss.ts";
import type { AuditView, EventView, UsageView } from "../../model/wire/views.ts";
import { firstFew, localTime } from "../../wording/values.ts";
import { type ClientOptions, clientCommand, connect } from "../connection/connect.ts";
import { reportOutage } from "../follow/watch.ts";
import { integer, time } from "../input/flags.ts";
import { jobIds } from "../jobs/selection.ts";
import { EXIT } from "../terminal/exit.ts";
import { note, paint, print, report, safe, toJson, write } from "../terminal/output.ts";
import { type Column, printTable } from "../terminal/table.ts";

const EVENTS_BEFORE_FOLLOWING = 10;

const USAGE_COLUMNS: Column<UsageView>[] = [
  { title: "USER", value: (row) => row.user },
  { title: "QUEUE", value: (row) => row.queue },
  { title: "ATTEMPTS", value: (row) => row.attempts, alignRight: true },
  { title: "CPU-HOURS", value: (row) => row.cpuHours.toFixed(3), alignRight: true },
  { title: "GIB-HOURS", value: (row) => row.memoryGibHours.toFixed(3), alignRight: true },
  { title: "GPU-HOURS", value: (row) => row.gpuHours.toFixed(3), alignRight: true },
];

export function register(program: Command): void {
  clientCommand(program, "events", "print the latest events, oldest first")
    .option("-f, --follow", "go on as new ones come")
    .option("--job <id>", "only that job's")
    .option("--after <seq>", "start after the event with this number", integer(0, Number.MAX_SAFE_INTEGER))
    .option("--limit <n>", `how many (default: 1000; before following, ${EVENTS_BEFORE_FOLLOWING})`, integer(1, 10_000))
    .action(events);
  clientCommand(program, "usage", "add up resource-hours by user and queue")
    .option("--from <time>", "such as 2027-01-01 or -7d (default: all that is kept)", time)
    .option("--to <time>", "default: now", time)
    .action(async (options: ClientOptions & { from?: string; to?: string }) => {
      const rows = await (await connect(options)).usage({ from: options.from, to: options.to });
      const whenEmpty = "Nothing ran in that time. `berth ps -a` lists the jobs.";
      await report(options, rows, () => printTable(rows, USAGE_COLUMNS, whenEmpty));
    });
  clientCommand(program, "audit", "check the stored history against Berth's promises; exit 1 if one was broken").action(
    async (options: ClientOptions) => {
      const audit = await (await connect(options)).audit();
      if (!audit.ok) process.exitCode = EXIT.failed;
      await report(options, audit, () => printAudit(audit));
    },
  );
  clientCommand(program, "backup <file>", "save the whole cluster, with its output and secrets, in one file").action(
    async (path: string, options: ClientOptions) => {
      // The first step of an upgrade, which may come after this command was installed.
      const berth = await connect(options, { allowOlderServer: true });
      const { saveBackup } = await import("../transfers/backup-file.ts");
      // The losses are taken from the file, as it is read back.
      const saved = await saveBackup(path, () => berth.backup({ onLosses: () => {} }));
      await report(options, saved, `saved ${formatSize(saved.bytes)} in ${path}`);
      if (saved.lostBlobs.length === 0) return;
      const kept = saved.olderFile ? `\nThe older backup, which may have them, is kept as ${saved.olderFile}` : "";
      const lack = `the backup lacks ${counted(saved.lostBlobs.length, "blob")} with output or files, and holds all else`;
      throw new Error(`${lack}:\n${describeLosses(saved.lostBlobs)}${kept}`);
    },
  );
}

function eventLine({ seq, at, type, message }: EventView): string {
  return `${paint("dim", `${localTime(at)} ${String(seq).padStart(6)}`)}  ${safe(type).padEnd(21)} ${safe(message)}`;
}

async function events(
  options: ClientOptions & { follow?: boolean; job?: string; after?: number; limit?: number },
): Promise<void> {
  const berth = await connect(options);
  const [job] = await jobIds(berth, options.job === undefined ? [] : [options.job]);
  const limit = options.limit ?? (options.follow ? EVENTS_BEFORE_FOLLOWING : undefined);
  const past = await berth.events({ job, after: options.after, limit });
  if (!options.follow) {
    return report(options, past, () => (past.length > 0 ? print(past.map(eventLine).join("\n")) : note("No events.")));
  }
  const show = (event: EventView): Promise<void> =>
    write(process.stdout, `${options.json ? toJson(event) : eventLine(event)}\n`);
  for (const event of past) await show(event);
  const after = past.at(-1)?.seq ?? options.after ?? 0;
  for await (const event of berth.followEvents({ job, after, patient: true, onOutage: reportOutage }))
    await show(event);
}

function printAudit({ ok, since, checked, violations }: AuditView): void {
  for (const { promise, message, events, attempts } of violations) {
    print(`${paint("red", safe(promise))}  ${safe(message)}`);
    if (events.length > 0) print(`    events ${firstFew(events, 20)}`);
    if (attempts.length > 0) print(`    attempts ${firstFew(attempts, 20)}`);
  }
  const verdict = ok ? paint("green", "The promises held") : paint("red", counted(violations.length, "violation"));
  const extent = `${counted(checked.jobs, "job")}, ${counted(checked.attempts, "attempt")} and ${counted(checked.events, "event")}`;
  print(`${verdict} in ${extent}${since ? ` since ${localTime(since)}` : ""}.`);
}
