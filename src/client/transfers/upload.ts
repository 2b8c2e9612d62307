import { statSync } from "node:fs";
import { LIMITS } from "../../model/base/limits.ts";
import { formatSize } from "../../model/base/quantities.ts";
import { forSystem } from "../../model/base/raw-text.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { Bundle } from "../../model/job/file-spec.ts";
import type { UploadStatus } from "../../model/wire/file-views.ts";
import { averageChunkBytes, type Chunk, Chunker } from "../../platform/bundles/chunks.ts";
import { encodeDelta, planDelta } from "../../platform/bundles/delta.ts";
import { measure } from "../../platform/bundles/digest.ts";
import { looseLinks } from "../../platform/bundles/links.ts";
import { pack } from "../../platform/bundles/pack.ts";
import { type Listing, scan } from "../../platform/bundles/scan.ts";
import { systemReason } from "../../platform/os/files.ts";
import type { Connection } from "../transport/connection.ts";
import { RefusedError } from "../transport/errors.ts";
import { type DeltaBase, loadDeltaBase, saveDeltaBase } from "./delta-bases.ts";
import type { Selection } from "./ignore/ignore-rules.ts";
import { describeOmissions, type Omissions } from "./omissions.ts";
import { type TransferOptions, withProgress } from "./progress.ts";

/** A smaller bundle has too few chunks to be worth remembering. */
const WORTH_A_DELTA_BYTES = 64 * 1024;

export interface UploadOptions extends TransferOptions {
  /** False sends `.git` too, and what `.gitignore` and `.dstackignore` name. */
  ignore?: boolean;
  /** Told, before anything is sent, what the bundle lacks. Default: a warning of the process for each kind. */
  onOmissions?(omissions: Omissions): void;
}

function cannotUpload(path: string, error: unknown): InputError {
  return new InputError(`cannot upload ${path}: ${systemReason(error)}`);
}

/** Times are kept, or `make` would take an object file for newer than the source that was edited after it. */
async function select(path: string, ignore: boolean): Promise<Selection> {
  const selection =
    ignore && statSync(forSystem(path)).isDirectory()
      ? await (await import("./ignore/ignore-rules.ts")).scanIgnoring(path, { times: true })
      : { listing: await scan(path, { times: true }), ignored: [] };
  const [first, ...others] = selection.listing.unreadable;
  if (first) {
    const more = others.length > 0 ? `, and ${others.length} more cannot be read` : "";
    throw new Error(`${JSON.stringify(first.name)}: ${first.cause}${more}`);
  }
  if (selection.listing.bytes > LIMITS.bundleBytes)
    throw new Error(`it is larger than the limit of ${formatSize(LIMITS.bundleBytes)}`);
  return selection;
}

async function index(listing: Listing, averageBytes: number): Promise<{ bundle: Bundle; chunks: Chunk[] }> {
  const chunker = new Chunker(averageBytes);
  async function* chunked(): AsyncGenerator<Buffer> {
    for await (const piece of pack(listing)) {
      chunker.add(piece);
      yield piece;
    }
  }
  return { bundle: await measure(chunked()), chunks: chunker.finish() };
}

/** A file that changes meanwhile ends the request early, so that it is refused and not taken for a broken connection. */
async function put(
  connection: Connection,
  url: string,
  listing: Listing,
  body: () => AsyncIterable<Buffer>,
): Promise<void> {
  let failure: unknown;
  let isAnswered = false;
  async function* source(): AsyncGenerator<Buffer> {
    try {
      for await (const piece of body()) {
        if (isAnswered) return;
        yield piece;
      }
    } catch (error) {
      failure = error;
    }
  }
  try {
    await connection.put(url, source, listing.bytes);
  } catch (error) {
    throw failure ? cannotUpload(listing.path, failure) : error;
  } finally {
    isAnswered = true;
  }
}

async function send(
  connection: Connection,
  { listing, bundle, chunks }: { listing: Listing; bundle: Bundle; chunks: Chunk[] },
  base: DeltaBase | undefined,
  options: TransferOptions,
): Promise<void> {
  const url = `/v1/uploads/${bundle.blob}`;
  const whole = (): AsyncIterable<Buffer> => withProgress(pack(listing), bundle.bytes, options);
  const steps = base ? planDelta(base.chunks, chunks) : [];
  if (base && steps.some(({ copy }) => copy > 0)) {
    const query = new URLSearchParams({ bytes: String(bundle.bytes), base: base.blob, proof: base.proof });
    try {
      return await put(connection, `${url}/delta?${query}`, listing, () => encodeDelta(steps, whole()));
    } catch (error) {
      // The base may be gone, or damaged.
      if (!(error instanceof RefusedError) || error.code === "storage_full") throw error;
    }
  }
  await put(connection, `${url}?bytes=${bundle.bytes}`, listing, whole).catch((error) => {
    if (!(error instanceof RefusedError && error.code === "invalid")) throw error;
    throw new InputError(`cannot upload ${listing.path}: it changed while it was being sent (${error.message})`);
  });
}

/** It is read twice, for its hash and to be sent, so that nothing is copied on this machine. */
export async function upload(connection: Connection, path: string, options: UploadOptions): Promise<Bundle> {
  const refuse = (error: unknown): never => {
    throw cannotUpload(path, error);
  };
  const { listing, ignored } = await select(path, options.ignore ?? true).catch(refuse);
  const omissions = { ignored, special: listing.special, links: looseLinks(listing) };
  if (options.onOmissions) options.onOmissions(omissions);
  else for (const sentence of describeOmissions(path, omissions, "`ignore: false`")) process.emitWarning(sentence);

  const base = loadDeltaBase(connection.token, path);
  const averageBytes = averageChunkBytes(listing.bytes, base?.averageChunkBytes);
  const { bundle, chunks } = await index(listing, averageBytes).catch(refuse);
  const status = (): Promise<UploadStatus> => connection.read(`/v1/uploads/${bundle.blob}`);
  const before = await status();
  if (!before.stored) await send(connection, { listing, bundle, chunks }, base, options);
  if (bundle.bytes < WORTH_A_DELTA_BYTES) return bundle;
  const { proof } = before.stored ? before : await status();
  if (proof)
    saveDeltaBase(connection.token, path, { blob: bundle.blob, proof, averageChunkBytes: averageBytes, chunks });
  return bundle;
}
