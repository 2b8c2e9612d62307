import { createHash } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../model/base/refusal.ts";
import { confined } from "../../model/job/download-names.ts";
import type { Bundle } from "../../model/job/file-spec.ts";
import type { FilesPage, TaskFiles } from "../../model/wire/file-views.ts";
import type { MissingView, WhyView } from "../../model/wire/views.ts";
import { unpack } from "../../platform/bundles/unpack.ts";
import { systemReason } from "../../platform/os/files.ts";
import type { Connection } from "../transport/connection.ts";
import { IncompleteError, RefusedError, UnreachableError } from "../transport/errors.ts";
import { chunks } from "../transport/streams.ts";
import { type TransferOptions, withProgress } from "./progress.ts";

const DOWNLOAD_TRIES = 5;
const ASK_AGAIN_MS = 250;

export interface DownloadOptions extends TransferOptions {
  /** The directory that it goes into. Nothing is written outside it, or through a link in it. */
  to: string;
  /** Its path there. Default: its own name, less any leading `/` and `..`. */
  as?: string;
  /** Whether a file that was left on its node is asked for again. Default: true. */
  collect?: boolean;
  /** Ends the transfer, which removes what has arrived and throws the signal's reason. */
  signal?: AbortSignal;
}

/** The files that one job has left. */
export class JobFiles {
  constructor(
    private readonly connection: Connection,
    private readonly jobPath: string,
  ) {}

  async list(task?: number): Promise<TaskFiles[]> {
    const latest = new Map<string | number, TaskFiles>();
    for (let after: number | null = 0; after !== null; ) {
      const page: FilesPage = await this.connection.read(`${this.jobPath}/files`, { task, after });
      for (const entry of page.tasks) {
        if (Object.keys(entry.files).length + entry.missing.length > 0) latest.set(entry.name ?? entry.index, entry);
        else latest.delete(entry.name ?? entry.index);
      }
      after = page.next;
    }
    return [...latest.values()].sort((a, b) => a.index - b.index);
  }

  /** Has the node send a file that it still has, and waits for as long as nothing is in the way. */
  private async collected(task: TaskFiles, name: string, { onProgress, signal }: DownloadOptions): Promise<TaskFiles> {
    await this.connection.change("POST", `${this.jobPath}/files/collect`, { task: task.index });
    for (; ; await sleep(ASK_AGAIN_MS, undefined, { signal })) {
      const { upload }: WhyView = await this.connection.read(`${this.jobPath}/why`);
      const all = await this.list(task.index);
      const now = all.find(({ attempt }) => attempt === task.attempt) ?? { ...task, files: {}, missing: [] };
      const missing = missingOf(now, name);
      if (missing?.state !== "uploading" || missing.cause !== null) return now;
      if (upload) onProgress?.(upload.sentBytes, upload.bytes);
    }
  }

  /** Fetches all that there is of a file, and then rejects if that was not the whole. */
  async download(listed: TaskFiles, name: string, options: DownloadOptions): Promise<void> {
    const state = missingOf(listed, name)?.state;
    const asks = state === "uploading" || (state === "left" && options.collect !== false);
    const task = asks ? await this.collected(listed, name, options) : listed;
    const bundle = Object.hasOwn(task.files, name) ? task.files[name] : undefined;
    const missing = missingOf(task, name);
    // A download that was listed before anyone had looked at it may turn out never to have been made.
    if (!bundle && !missing && !state)
      throw new InputError(`attempt ${task.attempt} left no file named ${JSON.stringify(name)}`);
    if (bundle) await this.fetchBundle(`${this.jobPath}/files/${task.attempt}/${bundle.blob}`, bundle, name, options);
    if (missing) throw new IncompleteError(missing.message);
  }

  /** It is unpacked as it arrives, and its files take their places once all of it has matched its hash. */
  private async fetchBundle(url: string, bundle: Bundle, name: string, options: DownloadOptions): Promise<void> {
    const { signal } = options;
    for (let tries = 1; ; tries++) {
      try {
        const response = await this.connection.open(url, {}, { signal });
        const body = chunks<Buffer>(response, this.connection.followPatience.streamSilenceMs, signal);
        return await unpackAs(name, checked(withProgress(body, bundle.bytes, options), bundle, name), options);
      } catch (error) {
        signal?.throwIfAborted();
        if (error instanceof RefusedError) throw new IncompleteError(`cannot fetch ${name}: ${error.message}`);
        if (!(error instanceof UnreachableError) || tries === DOWNLOAD_TRIES) throw error;
        await this.connection.prepareResume();
      }
    }
  }
}

function missingOf({ missing }: TaskFiles, name: string): MissingView | undefined {
  return missing.find((each) => each.name === name);
}

/** Passes a bundle on, and fails instead of ending if it is not the one that was asked for. */
async function* checked(source: AsyncIterable<Buffer>, { blob }: Bundle, name: string): AsyncGenerator<Buffer> {
  const hash = createHash("sha256");
  for await (const piece of source) {
    hash.update(piece);
    yield piece;
  }
  if (hash.digest("hex") !== blob)
    throw new IncompleteError(`cannot fetch ${name}: the blob store's copy is damaged, for it does not match its hash`);
}

async function unpackAs(name: string, bundle: AsyncGenerator<Buffer>, options: DownloadOptions): Promise<void> {
  const place = { directory: options.to, name: confined(options.as ?? name) };
  try {
    await unpack({ [Symbol.asyncIterator]: () => ({ next: () => bundle.next() }) }, place);
  } catch (error) {
    if (error instanceof IncompleteError || error instanceof UnreachableError) throw error;
    // An archive that makes no sense may be a damaged one, which shows at its end.
    if (!("errno" in (error as Error))) for await (const _ of bundle);
    throw new IncompleteError(`cannot write ${join(place.directory, place.name)}: ${systemReason(error)}`);
  } finally {
    await bundle.return(undefined);
  }
}
