import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { pipeline, type Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import type { BlobLoss } from "../../model/records/blob-loss.ts";
import { errorCode } from "../errors.ts";
import { ByteReader } from "./byte-reader.ts";

/**
 * A backup is gzip around a signature and frames, each a letter, a 32-bit length and that many bytes. The last frame
 * holds the SHA-256 of all that came before it.
 */

const SIGNATURE = Buffer.from("berth backup 1\n");
const HEADER_BYTES = 5;
const END = "E";
const CUT_SHORT = "is incomplete: it ends too soon";

export const FRAME = {
  /** A `DumpPart`, as JSON. These all come before the first blob. */
  part: "P",
  /** A blob's hash and, except in older backups, a space and its size. Its bytes follow, or some if it was damaged. */
  blob: "B",
  bytes: "D",
  /** A `BlobLoss`, as JSON. */
  loss: "L",
  /** In older backups, the hash of a blob that the blob store no longer had. */
  missing: "M",
} as const;

export interface Frame {
  type: (typeof FRAME)[keyof typeof FRAME];
  body: Buffer;
}

/** What is wrong with a file, in words that follow its name. */
class BadBackup extends Error {}

function header(type: string, bytes: number): Buffer {
  const buffer = Buffer.alloc(HEADER_BYTES, type);
  buffer.writeUInt32BE(bytes, 1);
  return buffer;
}

export async function* encodeFrames(frames: AsyncIterable<Frame>): AsyncGenerator<Buffer> {
  const digest = createHash("sha256").update(SIGNATURE);
  let lead: Buffer[] = [SIGNATURE];
  for await (const { type, body } of frames) {
    const head = header(type, body.length);
    digest.update(head).update(body);
    // Nothing is sent before the first frame, so that a store that cannot be read fails the request as a whole.
    yield Buffer.concat([...lead, head, body]);
    lead = [];
  }
  const sum = digest.digest();
  yield Buffer.concat([...lead, header(END, sum.length), sum]);
}

/** Ends without an error only if the backup was whole. */
async function* decodeFrames(source: AsyncIterable<Buffer>): AsyncGenerator<Frame> {
  const reader = new ByteReader(source, () => new BadBackup(CUT_SHORT));
  const signature = await reader.read(SIGNATURE.length).catch((error) => {
    if (!(error instanceof BadBackup)) throw error;
  });
  if (!signature?.equals(SIGNATURE)) throw new BadBackup("is not a backup that this Berth can read");
  const digest = createHash("sha256").update(SIGNATURE);
  for (;;) {
    const head = await reader.read(HEADER_BYTES);
    const letter = head.toString("latin1", 0, 1);
    const type = Object.values(FRAME).find((known) => known === letter);
    if (!type && letter !== END) throw new BadBackup("is damaged: it has a part of no known kind");
    const body = await reader.read(head.readUInt32BE(1));
    if (!type) {
      if (body.equals(digest.digest()) && (await reader.atEnd())) return;
      throw new BadBackup("is damaged: its checksum does not match");
    }
    digest.update(head).update(body);
    yield { type, body };
  }
}

function describe(error: unknown): string {
  if (error instanceof BadBackup) return error.message;
  const code = errorCode(error);
  if (code === "Z_BUF_ERROR") return CUT_SHORT;
  if (code.startsWith("Z_")) return "is damaged, or is not a Berth backup";
  return code === "ENOENT" ? "does not exist" : `cannot be read: ${(error as Error).message}`;
}

/** Fails with a `BadBackup` unless the file, or the stream, is a whole backup. */
export async function* readBackupFrames(source: string | Readable): AsyncGenerator<Frame> {
  const packed = typeof source === "string" ? createReadStream(source) : source;
  const bytes = pipeline(packed, createGunzip({ chunkSize: 256 * 1024 }), () => {});
  try {
    yield* decodeFrames(bytes);
  } catch (error) {
    throw new BadBackup(describe(error));
  } finally {
    bytes.destroy();
  }
}

/** The blobs that a backup says it lacks. */
export async function lossesIn(source: string | Readable): Promise<BlobLoss[]> {
  const losses: BlobLoss[] = [];
  for await (const { type, body } of readBackupFrames(source))
    if (type === FRAME.loss) losses.push(JSON.parse(`${body}`));
  return losses;
}
