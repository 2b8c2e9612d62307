import { randomUUID } from "node:crypto";
import { open, readdir, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import type { Hash } from "../../model/ids.ts";
import { makeDirectory } from "../../platform/directories.ts";
import { fileFailure, ifMissing, makePrivateDirectory, syncPath } from "../files.ts";
import type { Blobs, ByteRange, ByteSource, ListedBlob } from "./blobs.ts";
import { checkHash, isHash, spool } from "./checked.ts";

const INCOMING = "incoming";
const LIST_BATCH = 500;

/** Servers may share the directory, so a draft is taken for abandoned only when it has not grown for this long. */
const ABANDONED_AFTER_MS = 3_600_000;

/** Each blob is the file `ab/abcd…`, which appears whole or not at all. */
class DirectoryBlobs implements Blobs {
  private readonly fail = (error: unknown): never => {
    throw fileFailure(error, this.root, "unavailable");
  };

  constructor(private readonly root: string) {}

  async put(hash: Hash, source: ByteSource): Promise<number> {
    const path = this.pathOf(hash);
    const draft = join(this.root, INCOMING, randomUUID());
    await makeDirectory(dirname(draft), 0o700).catch(this.fail);
    try {
      const bytes = await spool(draft, hash, source);
      await this.publish(draft, path).catch(this.fail);
      return bytes;
    } finally {
      await rm(draft, { force: true }).catch(this.fail);
    }
  }

  async read(hash: Hash, { start, end }: ByteRange = { start: 0 }): Promise<Readable | undefined> {
    const file = await open(this.pathOf(hash)).catch(ifMissing).catch(this.fail);
    if (!file) return undefined;
    if (end === undefined || end > start) return file.createReadStream({ start, end: (end ?? Infinity) - 1 });
    await file.close();
    return Readable.from([]);
  }

  async stat(hash: Hash): Promise<ListedBlob | undefined> {
    const file = await stat(this.pathOf(hash)).catch(ifMissing).catch(this.fail);
    return file && { hash, bytes: file.size, ageMs: Math.max(0, Date.now() - file.mtimeMs) };
  }

  async *list(): AsyncGenerator<ListedBlob[]> {
    await this.removeAbandonedDrafts().catch(this.fail);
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

  private pathOf(hash: Hash): string {
    return join(this.root, checkHash(hash).slice(0, 2), hash);
  }

  private async publish(draft: string, path: string): Promise<void> {
    await makeDirectory(dirname(path), 0o700);
    await Promise.all([syncPath(draft), syncPath(this.root)]);
    await rename(draft, path);
    await syncPath(dirname(path));
  }

  private async removeAbandonedDrafts(): Promise<void> {
    const incoming = join(this.root, INCOMING);
    for (const name of (await readdir(incoming).catch(ifMissing)) ?? []) {
      const draft = await stat(join(incoming, name)).catch(ifMissing);
      if (draft && Date.now() - draft.mtimeMs > ABANDONED_AFTER_MS) await rm(join(incoming, name), { force: true });
    }
  }
}

export async function openDirectoryBlobs(root: string): Promise<Blobs> {
  await makePrivateDirectory(root).catch((error) => {
    throw fileFailure(error, root, "unusable");
  });
  return new DirectoryBlobs(root);
}
