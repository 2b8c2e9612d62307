import type { Command } from "commander";
import { formatSize } from "../../model/quantities.ts";
import { connect } from "../connect.ts";
import { type ClientOptions, clientCommand, integer } from "../flags.ts";
import type { Fetched } from "../jobs/transfers.ts";
import { inform, report } from "../output.ts";
import { type Column, printTable } from "../table.ts";

const COLUMNS: Column<Fetched>[] = [
  { title: "TASK", value: (file) => file.task, alignRight: true },
  { title: "STEP", value: (file) => file.step, optional: true },
  { title: "SIZE", value: (file) => formatSize(file.bytes), alignRight: true },
  { title: "PATH", value: (file) => file.path },
];

export function register(program: Command): void {
  clientCommand(program, "files <id>", "list the files that a job has left, or fetch them")
    .option("--to <dir>", "fetch them into this directory")
    .option("--task <n>", "only those of this task or step", integer(0))
    .action(files);
}

async function files(id: string, options: ClientOptions & { to?: string; task?: number }): Promise<void> {
  const { to, task } = options;
  const [berth, { fetchFiles, layOut }] = await Promise.all([connect(options), import("../jobs/transfers.ts")]);
  const job = await berth.job(id, { tasks: 0 });
  const found = layOut(job, await berth.files(job.id, { task }), task !== undefined);
  if (to !== undefined) await fetchFiles(berth, job, found, to || ".");
  const rows = found.map(([, file]) => file);
  const none = `Job ${job.id} has left no files${job.endedAt ? "; --download PATH keeps one" : " yet"}.`;
  await report(options, rows, () => printTable(rows, COLUMNS, none));
  if (!job.endedAt && rows.length > 0) inform(`job ${job.id} is still ${job.state}, so more may come`);
}
