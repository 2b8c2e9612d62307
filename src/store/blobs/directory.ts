import { randomUUID } from "node:crypto";
import { open, readdir, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Readable } from "node:stream";
import type { Hash } from "../../model/base/ids.ts";
import { errorCode } from "../../platform/errors.ts";
import { makeDirectory } from "../../platform/os/directories.ts";
import { fileFailure, ifMissing, makePrivateDirectory, syncPath } from "../files.ts";
import { BlobDamaged, type Blobs, type ByteSource, type ListedBlob, type Mark } from "./blobs.ts";
import { checkedOnArrival, checkHash, holdsIntact, isHash, verified } from "./checked.ts";
import { type Claim, DiskSpace } from "./disk-space.ts";

const INCOMING = "incoming";
const MARKS = "clusters";
const LIST_BATCH = 500;

const BLOCK_BYTES = 4096;

/** One sync of a whole large file would hold up the database's commits on the same disk. */
const SYNC_EVERY_BYTES = 8 * 1024 * 1024;

/** Its first byte is zero, and every other equals the one before it. */
function isZeros(piece: Uint8Array): boolean {
  return piece[0] === 0 && Buffer.compare(piece.subarray(1), piece.subarray(0, -1)) === 0;
}

/** Writes a new private file, with holes for pieces that are all zeros, and gives its size. The caller removes it. */
async function writeTempFile(path: string, pieces: AsyncIterable<Uint8Array>): Promise<number> {
  const fail = (error: unknown): never => {
    throw fileFailure(error, dirname(path), "unavailable");
  };
  const file = await open(path, "ax", 0o600).catch(fail);
  let [bytes, unsyncedBytes] = [0, 0];
  try {
    for await (const piece of pieces) {
      bytes += piece.length;
      const isHole = piece.length >= BLOCK_BYTES && isZeros(piece);
      await (isHole ? file.truncate(bytes) : file.appendFile(piece)).catch(fail);
      if (!isHole) unsyncedBytes += piece.length;
      if (unsyncedBytes < SYNC_EVERY_BYTES) continue;
      await file.datasync().catch(fail);
      unsyncedBytes = 0;
    }
  } finally {
    await file.close().catch(fail);
  }
  return bytes;
}

/** Each blob is the file `ab/abcd…`, which appears whole or not at all. */
class DirectoryBlobs implements Blobs {
  private readonly fail = (error: unknown): never => {
    throw fileFailure(error, this.root, "unavailable");
  };

  private readonly space: DiskSpace;

  constructor(private readonly root: string) {
    this.space = new DiskSpace(root);
  }

  async put(hash: Hash, source: ByteSource, bytes = 0): Promise<number> {
    const path = this.pathOf(hash);
    const pieces = checkedOnArrival(source, hash);
    await makeDirectory(join(this.root, INCOMING), 0o700).catch(this.fail);
    let claim: Claim;
    try {
      claim = await this.space.claim(bytes);
    } catch (error) {
      // A sender that missed the answer to its first try must not need space for a second copy.
      if ((await this.stat(hash))?.bytes === bytes && (await holdsIntact(this, hash)))
        return await this.renew(path, pieces);
      throw error;
    }
    const temporary = join(this.root, INCOMING, randomUUID());
    try {
      const written = await writeTempFile(temporary, claim.meter(pieces));
      await this.publish(temporary, path).catch(this.fail);
      return written;
    } finally {
      claim.release();
      await rm(temporary, { force: true }).catch(this.fail);
    }
  }

  async read(hash: Hash, start?: number): Promise<Readable | undefined> {
    const path = this.pathOf(hash);
    const file = await open(path).catch(ifMissing).catch(this.fail);
    const explain = (error: Error): Error =>
      errorCode(error) === "EIO"
        ? new BlobDamaged(hash, path, "the disk cannot read it")
        : fileFailure(error, path, "unavailable");
    return file && verified(file.createReadStream(), { hash, place: path, explain }, start);
  }

  async stat(hash: Hash): Promise<ListedBlob | undefined> {
    const file = await stat(this.pathOf(hash)).catch(ifMissing).catch(this.fail);
    return file && { hash, bytes: file.size, ageMs: Math.max(0, Date.now() - file.mtimeMs) };
  }

  async *list(): AsyncGenerator<ListedBlob[]> {
    const shards = (await readdir(this.root).catch(this.fail)).filter((name) => /^[0-9a-f]{2}$/.test(name));
    for (const shard of shards) {
      const hashes = (await readdir(join(this.root, shard)).catch(this.fail)).filter(isHash);
      while (hashes.length > 0) {
        const found = await Promise.all(hashes.splice(0, LIST_BATCH).map((hash) => this.stat(hash)));
        yield found.filter((blob) => blob !== undefined);
      }
    }
  }

  async remove(hash: Hash): Promise<void> {
    await rm(this.pathOf(hash), { force: true }).catch(this.fail);
  }

  async check(bytes: number): Promise<void> {
    if (bytes > 0) await this.space.check(bytes);
  }

  async spareBytes(): Promise<number> {
    return (await this.space.measure()).spareBytes;
  }

  async removeTempFiles(idleMs: number): Promise<void> {
    for (const { place, ageMs } of await this.filesIn(INCOMING).catch(this.fail))
      if (ageMs >= idleMs) await rm(place, { force: true }).catch(this.fail);
  }

  /** The file is empty, so that a full disk can still be collected. */
  async mark(name: string): Promise<Mark[]> {
    await makeDirectory(join(this.root, MARKS), 0o700).catch(this.fail);
    await writeFile(join(this.root, MARKS, name), "", { mode: 0o600 }).catch(this.fail);
    return await this.filesIn(MARKS).catch(this.fail);
  }

  private pathOf(hash: Hash): string {
    return join(this.root, checkHash(hash).slice(0, 2), hash);
  }

  /** The sender must still show that it has the bytes. */
  private async renew(path: string, pieces: AsyncIterable<Uint8Array>): Promise<number> {
    let bytes = 0;
    for await (const piece of pieces) bytes += piece.length;
    await utimes(path, new Date(), new Date()).catch(this.fail);
    return bytes;
  }

  private async publish(temporary: string, path: string): Promise<void> {
    await makeDirectory(dirname(path), 0o700);
    await Promise.all([syncPath(temporary), syncPath(this.root)]);
    await rename(temporary, path);
    await syncPath(dirname(path));
  }

  private async filesIn(directory: string): Promise<Mark[]> {
    const files: Mark[] = [];
    for (const name of (await readdir(join(this.root, directory)).catch(ifMissing)) ?? []) {
      const place = join(this.root, directory, name);
      const file = await stat(place).catch(ifMissing);
      if (file) files.push({ name, place, ageMs: Date.now() - file.mtimeMs });
    }
    return files;
  }
}

export async function openDirectoryBlobs(root: string): Promise<Blobs> {
  await makePrivateDirectory(root).catch((error) => {
    throw fileFailure(error, root, "unusable");
  });
  return new DirectoryBlobs(root);
}
