import { createHash } from "node:crypto";
import { open } from "node:fs/promises";
import type { Hash } from "../../model/ids.ts";
import { InputError } from "../../model/refusal.ts";
import { fileFailure } from "../files.ts";
import { BlobMismatch, type ByteSource } from "./blobs.ts";

export function isHash(text: string): boolean {
  return /^[0-9a-f]{64}$/.test(text);
}

/** A hash becomes part of a path, so nothing else may pass for one. */
export function checkHash(hash: Hash): Hash {
  if (!isHash(hash)) throw new InputError("a blob's name must be a SHA-256 hash: 64 lower-case hexadecimal digits");
  return hash;
}

/** Writes `source` to a new private file, checks it against `hash`, and gives its size. The caller removes the file. */
export async function spool(path: string, hash: Hash, source: ByteSource): Promise<number> {
  const fail = (error: unknown): never => {
    throw fileFailure(error, path, "unavailable");
  };
  const file = await open(path, "wx", 0o600).catch(fail);
  const digest = createHash("sha256");
  let bytes = 0;
  try {
    for await (const chunk of source) {
      digest.update(chunk);
      bytes += chunk.length;
      await file.appendFile(chunk).catch(fail);
    }
  } finally {
    await file.close().catch(fail);
  }
  if (digest.digest("hex") !== hash)
    throw new BlobMismatch(`the ${bytes} bytes that arrived do not have the hash ${hash}`);
  return bytes;
}
