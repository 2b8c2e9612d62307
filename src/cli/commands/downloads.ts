import { type Command, Option } from "commander";
import { formatSize } from "../../model/base/quantities.ts";
import { counted } from "../../model/base/words.ts";
import { type ClientOptions, clientCommand, connect } from "../connection/connect.ts";
import { integer } from "../input/flags.ts";
import { EXIT, exit } from "../terminal/exit.ts";
import { inform, print, report } from "../terminal/output.ts";
import { type Column, printTable } from "../terminal/table.ts";
import type { StoredFile, TaskFile } from "../transfers/downloads.ts";

const COLUMNS: Column<StoredFile>[] = [
  { title: "TASK", value: (file) => file.task, alignRight: true },
  { title: "STEP", value: (file) => file.step, optional: true },
  { title: "SIZE", value: (file) => formatSize(file.bytes), alignRight: true },
  { title: "PATH", value: (file) => file.path },
];

interface FilesOptions extends ClientOptions {
  to?: string;
  task?: number;
  discard?: boolean;
}

export function register(program: Command): void {
  clientCommand(program, "files <id>", "list the files that a job has left, or fetch them")
    .option("--to <dir>", "fetch them into this directory, also those that were left on their nodes")
    .option("--task <n>", "only those of this task or step", integer(0))
    .addOption(new Option("--discard", "delete what the nodes still have of its results").conflicts("to"))
    .action((id: string, options: FilesOptions) => (options.discard ? discard(id, options) : files(id, options)));
}

async function discard(id: string, options: FilesOptions): Promise<void> {
  const berth = await connect(options);
  const job = await berth.job(id, { tasks: 0 });
  const reply = await berth.collect(job.id, { task: options.task, discard: true });
  await report(options, reply, () => print(`Discarded what nodes had of ${counted(reply.attempts, "attempt")}.`));
}

async function files(id: string, options: FilesOptions): Promise<void> {
  const { to, task } = options;
  const [berth, transfers] = await Promise.all([connect(options), import("../transfers/downloads.ts")]);
  const job = await berth.job(id, { tasks: 0 });
  const list = async (): Promise<TaskFile[]> =>
    transfers.localPathsOf(job, await berth.files(job.id, { task }), task !== undefined);
  let found = await list();
  const missing = found.flatMap(({ task: its, name }) =>
    its.missing.filter((each) => each.name === name).map((each) => ({ its, ...each })),
  );
  let whole = missing.every(({ state, cause }) => state === "uploading" && cause === null);
  if (to === undefined) for (const { its, message } of missing) transfers.warnOfLoss(job, its, message);
  else {
    whole = await transfers.fetchFiles(berth, job, found, { to: to || "." });
    const asked = new Set(found.map(({ task: its }) => its.attempt));
    if (missing.length > 0) found = (await list()).filter(({ task: its }) => asked.has(its.attempt));
  }
  const rows = transfers.stored(found);
  const none = `Job ${job.id} has left no files${job.endedAt ? "; --download PATH keeps one" : " yet"}.`;
  await report(options, rows, () => printTable(rows, COLUMNS, missing.length > 0 ? "None is stored." : none));
  if (!job.endedAt && rows.length > 0) inform(`job ${job.id} is still ${job.state}, so more may come`);
  if (!whole) exit(EXIT.incomplete);
}
