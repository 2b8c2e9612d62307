import { createReadStream } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { FilesPage, TaskFiles } from "../model/file-views.ts";
import { InputError } from "../model/refusal.ts";
import { receive } from "../platform/bundles/digest.ts";
import { confined } from "../platform/bundles/names.ts";
import { unpack } from "../platform/bundles/unpack.ts";
import { systemReason } from "../platform/files.ts";
import type { Connection } from "./connection.ts";
import { UnreachableError } from "./errors.ts";
import { chunks } from "./frames.ts";
import { counted, type TransferOptions } from "./progress.ts";

const DOWNLOAD_TRIES = 5;

export interface DownloadOptions extends TransferOptions {
  /** The directory that it goes into. Nothing is written outside it, or through a link in it. */
  to: string;
  /** Its path there. Default: its own name, less any leading `/` and `..`. */
  as?: string;
}

export async function listFiles(connection: Connection, jobPath: string, task?: number): Promise<TaskFiles[]> {
  const latest = new Map<string | number, TaskFiles>();
  for (let after: number | null = 0; after !== null; ) {
    const page: FilesPage = await connection.read(`${jobPath}/files`, { task, after });
    for (const entry of page.tasks) {
      if (Object.keys(entry.files).length > 0) latest.set(entry.name ?? entry.index, entry);
      else latest.delete(entry.name ?? entry.index);
    }
    after = page.next;
  }
  return [...latest.values()].sort((a, b) => a.index - b.index);
}

/** Nothing is unpacked until all of it has arrived and matches its hash. */
export async function download(
  connection: Connection,
  jobPath: string,
  { attempt, files }: TaskFiles,
  name: string,
  options: DownloadOptions,
): Promise<void> {
  const bundle = Object.hasOwn(files, name) ? files[name] : undefined;
  if (!bundle) throw new InputError(`attempt ${attempt} left no file named ${JSON.stringify(name)}`);
  const directory = await mkdtemp(join(tmpdir(), "berth-download-"));
  const file = join(directory, "bundle");
  try {
    for (let tries = 1; ; tries++) {
      try {
        const response = await connection.open(`${jobPath}/files/${attempt}/${bundle.blob}`, {}, {});
        const body = chunks<Buffer>(response, connection.followPatience.streamSilenceMs);
        if (await receive(counted(body, bundle.bytes, options), file, bundle.blob)) break;
        throw new Error(`cannot fetch ${name}: the blob store's copy is damaged, for it does not match its hash`);
      } catch (error) {
        if (!(error instanceof UnreachableError) || tries === DOWNLOAD_TRIES) throw error;
        await rm(file, { force: true });
        await connection.prepareResume();
      }
    }
    const place = { directory: options.to, name: confined(options.as ?? name) };
    await unpack(createReadStream(file), place).catch((error) => {
      throw new Error(`cannot write ${join(place.directory, place.name)}: ${systemReason(error)}`);
    });
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
