import { join } from "node:path";
import type { Berth } from "../../client/berth.ts";
import type { DownloadOptions } from "../../client/transfers/downloads.ts";
import { IncompleteError } from "../../client/transport/errors.ts";
import { counted } from "../../model/base/words.ts";
import { confined } from "../../model/job/download-names.ts";
import type { Download } from "../../model/job/file-spec.ts";
import { hasPlaceholder } from "../../model/job/placeholders.ts";
import type { TaskFiles } from "../../model/wire/file-views.ts";
import type { JobView } from "../../model/wire/views.ts";
import { inform, warn } from "../terminal/output.ts";
import { withProgress } from "./progress.ts";

const STOP_SIGNALS = ["SIGINT", "SIGTERM"] as const;

export interface StoredFile {
  task: number;
  step: string | null;
  name: string;
  bytes: number;
  blob: string;
  /** Where it goes, within the directory that files are fetched to. */
  path: string;
}

/** One download of one task, whether it is stored or not. */
export interface TaskFile {
  task: TaskFiles;
  name: string;
  path: string;
}

/** Where several tasks have files, each has a directory: its step's name, or its index. */
export function localPathsOf(job: JobView, tasks: TaskFiles[], onlyOne: boolean): TaskFile[] {
  const isFlat = !job.workflow && (onlyOne || job.taskCount === 1);
  return tasks.flatMap((task) => {
    const directory = isFlat || (onlyOne && tasks.length === 1) ? "" : confined(task.name ?? String(task.index));
    const names = new Set([...Object.keys(task.files), ...task.missing.map(({ name }) => name as string)]);
    return [...names].map((name) => ({ task, name, path: join(directory, confined(name)) }));
  });
}

/** Those that the store has, whole or in part. */
export function stored(files: TaskFile[]): StoredFile[] {
  return files.flatMap(({ task, name, path }) => {
    const bundle = Object.hasOwn(task.files, name) && task.files[name];
    return bundle ? { task: task.index, step: task.name, name, ...bundle, path } : [];
  });
}

export function warnOfLoss(job: JobView, task: TaskFiles, message: string): void {
  warn(job.taskCount > 1 || job.workflow ? `task ${task.name ?? task.index}: ${message}` : message);
}

/** One that cannot be had does not keep the others back. Says whether all came whole. */
export async function fetchFiles(
  berth: Berth,
  job: JobView,
  files: TaskFile[],
  options: Pick<DownloadOptions, "to" | "collect">,
): Promise<boolean> {
  // A signal takes effect once the unfinished files are removed.
  const interrupt = new AbortController();
  const { signal } = interrupt;
  const onSignal = (name: NodeJS.Signals): void => interrupt.abort(name);
  for (const name of STOP_SIGNALS) process.once(name, onSignal);
  let whole = true;
  try {
    for (const { task, name, path } of files) {
      await withProgress(`fetching ${path}`, (onProgress) =>
        berth.download(job.id, task, name, { ...options, as: path, onProgress, signal }),
      ).catch((error) => {
        if (!(error instanceof IncompleteError)) throw error;
        warnOfLoss(job, task, error.message);
        whole = false;
      });
    }
  } finally {
    for (const name of STOP_SIGNALS) process.off(name, onSignal);
    if (signal.aborted) process.kill(process.pid, signal.reason);
  }
  return whole;
}

function warnOfAbsent(job: JobView, files: TaskFile[], downloads: Download[]): void {
  const asked = downloads.filter(({ text }) => !text);
  const found = new Set(files.map(({ name }) => name));
  const absent = asked.filter(({ path, name = path }) => !found.has(name) && !hasPlaceholder(name));
  for (const { path } of absent) warn(`job ${job.id} left no ${path} to bring back`);
  // Of a gang's ranks or a workflow's steps, only some are expected to leave files.
  if (absent.length > 0 || job.workflow || (job.nodes ?? 1) > 1) return;
  const counts = new Map<TaskFiles, number>();
  for (const { task } of files) counts.set(task, (counts.get(task) ?? 0) + 1);
  const wanted = new Set(asked.map(({ path, name = path }) => name)).size;
  const short = job.taskCount - [...counts.values()].filter((count) => count >= wanted).length;
  if (wanted > 0 && short > 0)
    warn(`${counted(short, "task")} of job ${job.id} did not leave all that was to come back`);
}

/** What `berth run` does with a job's downloads. Says whether all that there was has arrived. */
export async function downloadResults(berth: Berth, job: JobView, downloads: Download[]): Promise<boolean> {
  const again = `\`berth files ${job.id} --to DIR\` tries again`;
  try {
    const files = localPathsOf(job, await berth.files(job.id), false);
    const whole = await fetchFiles(berth, job, files, { to: ".", collect: false });
    if (job.state === "succeeded") warnOfAbsent(job, files, downloads);
    if (!whole) inform(again);
    return whole;
  } catch (error) {
    warn(`${(error as Error).message}; ${again}`);
    return false;
  }
}
