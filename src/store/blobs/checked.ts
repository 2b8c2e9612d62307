import { createHash } from "node:crypto";
import { type Readable, Transform } from "node:stream";
import { finished } from "node:stream/promises";
import type { Hash } from "../../model/base/ids.ts";
import { InputError } from "../../model/base/refusal.ts";
import { BlobDamaged, BlobMismatch, type Blobs, type ByteSource } from "./blobs.ts";

/** A reader gets the last of a blob only once all of it has been checked, so a small blob gives out no wrong byte. */
const WITHHELD_BYTES = 4 * 1024 * 1024;

export function isHash(text: string): boolean {
  return /^[0-9a-f]{64}$/.test(text);
}

/** A hash becomes part of a path, so nothing else may pass for one. */
export function checkHash(hash: Hash): Hash {
  if (!isHash(hash)) throw new InputError("a blob's name must be a SHA-256 hash: 64 lower-case hexadecimal digits");
  return hash;
}

/** Passes `source` on, and fails instead of ending if it does not have that hash. */
export async function* checkedOnArrival(source: ByteSource, hash: Hash): AsyncGenerator<Uint8Array> {
  const digest = createHash("sha256");
  let bytes = 0;
  for await (const piece of source) {
    digest.update(piece);
    bytes += piece.length;
    yield piece;
  }
  if (digest.digest("hex") !== hash)
    throw new BlobMismatch(`the ${bytes} bytes that arrived do not have the hash ${hash}`);
}

export interface StoredCopy {
  hash: Hash;
  /** Its path or URL. */
  place: string;
  /** Turns a failure of the stored stream into the store's own error. */
  explain(error: Error): Error;
}

/** A whole stored blob from `start` on, as `Blobs.read` gives it. */
export function verified(stored: Readable, copy: StoredCopy, start = 0): Readable {
  const digest = createHash("sha256");
  const withheld: Buffer[] = [];
  let withheldBytes = 0;
  let bytes = 0;
  const checked = new Transform({
    transform(piece: Buffer, _encoding, done): void {
      digest.update(piece);
      const wanted = piece.subarray(Math.max(0, start - bytes));
      bytes += piece.length;
      if (wanted.length > 0) withheld.push(wanted);
      withheldBytes += wanted.length;
      while (withheld[0] && withheldBytes - withheld[0].length >= WITHHELD_BYTES) {
        withheldBytes -= withheld[0].length;
        this.push(withheld.shift());
      }
      done();
    },
    flush(done): void {
      const intact = digest.digest("hex") === copy.hash;
      if (intact) for (const piece of withheld) this.push(piece);
      done(intact ? null : new BlobDamaged(copy.hash, copy.place, `its ${bytes} bytes do not match its hash`));
    },
  });
  stored.on("error", (error) => checked.destroy(copy.explain(error)));
  // A failure that comes before the caller listens must not end the process. Reading the stream still reports it.
  checked.on("error", () => {}).on("close", () => stored.destroy());
  return stored.pipe(checked);
}

/** Reads the whole blob. */
export async function holdsIntact(blobs: Pick<Blobs, "read">, hash: Hash): Promise<boolean> {
  const copy = await blobs.read(hash);
  try {
    if (copy) await finished(copy.resume());
    return copy !== undefined;
  } catch (error) {
    if (error instanceof BlobDamaged) return false;
    throw error;
  }
}
