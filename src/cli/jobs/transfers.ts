import { join } from "node:path";
import cliProgress from "cli-progress";
import type { Berth } from "../../client/berth.ts";
import type { Download } from "../../model/file-spec.ts";
import type { TaskFiles } from "../../model/file-views.ts";
import { hasPlaceholder } from "../../model/placeholders.ts";
import { formatSize } from "../../model/quantities.ts";
import type { JobView } from "../../model/views.ts";
import { confined } from "../../platform/bundles/names.ts";
import { isTerminal, safe, warn } from "../output.ts";
import { shorten } from "../words.ts";

/** Anything smaller is over before a bar could be read. */
const WORTH_A_BAR_BYTES = 1024 * 1024;

export interface Fetched {
  task: number;
  step: string | null;
  name: string;
  bytes: number;
  blob: string;
  /** Where it goes, within the directory that files are fetched to. */
  path: string;
}

/** Shows one transfer's progress, on a terminal. */
export async function transferring<T>(
  title: string,
  transfer: (onProgress: (bytes: number, total: number) => void) => Promise<T>,
): Promise<T> {
  const bar = new cliProgress.SingleBar({
    format: (options, { progress, value, total }) =>
      `${cliProgress.Format.BarFormat(progress, options)}  ${formatSize(value)}/${formatSize(total)}  ${safe(shorten(title, 40) ?? "")}`,
    barCompleteChar: "█",
    barIncompleteChar: "░",
    barsize: 20,
    clearOnComplete: true,
    linewrap: true,
  });
  let shown = false;
  try {
    return await transfer((bytes, total) => {
      if (total < WORTH_A_BAR_BYTES || !isTerminal(process.stderr)) return;
      if (shown) bar.update(bytes);
      else bar.start(total, bytes);
      shown = true;
    });
  } finally {
    if (shown) bar.stop();
  }
}

/** Where several tasks have files, each has a directory: its step's name, or its index. */
export function layOut(job: JobView, tasks: TaskFiles[], onlyOne: boolean): [TaskFiles, Fetched][] {
  const isFlat = !job.workflow && (onlyOne || job.taskCount === 1);
  return tasks.flatMap((task) => {
    const directory = isFlat || (onlyOne && tasks.length === 1) ? "" : confined(task.name ?? String(task.index));
    return Object.entries(task.files).map(([name, bundle]): [TaskFiles, Fetched] => [
      task,
      { task: task.index, step: task.name, name, ...bundle, path: join(directory, confined(name)) },
    ]);
  });
}

export async function fetchFiles(berth: Berth, job: JobView, files: [TaskFiles, Fetched][], to: string): Promise<void> {
  for (const [task, { name, path }] of files) {
    await transferring(`fetching ${path}`, (onProgress) =>
      berth.download(job.id, task, name, { to, as: path, onProgress }),
    );
  }
}

/** What `berth run` does with a job's downloads. Says whether all that there was has arrived. */
export async function bringBack(berth: Berth, job: JobView, downloads: Download[]): Promise<boolean> {
  try {
    const files = layOut(job, await berth.files(job.id), false);
    await fetchFiles(berth, job, files, ".");
    const found = new Set(files.map(([, { name }]) => name));
    for (const { path, name = path, text } of job.state === "succeeded" ? downloads : []) {
      if (!text && !found.has(name) && !hasPlaceholder(name)) warn(`job ${job.id} left no ${path} to bring back`);
    }
    return true;
  } catch (error) {
    warn(`${(error as Error).message}; \`berth files ${job.id} --to DIR\` tries again`);
    return false;
  }
}
