import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { AttemptId } from "../../../model/base/ids.ts";
import { succeeds } from "../../../platform/errors.ts";
import { makeDirectorySync } from "../../../platform/os/directories.ts";
import type { DataDirectory } from "../../ipc/data-directory.ts";
import type { BlobReply, BlobRequest } from "../../ipc/file-messages.ts";
import { askOnce } from "../../ipc/json-lines.ts";

const ASK_AGAIN_MS = 200;

/** Keeps each attempt's bundles, in a directory of its own, until the server has stored its exit. */
export class BundleStore {
  private readonly attempts = new Set<AttemptId>();

  constructor(private readonly data: DataDirectory) {}

  directoryOf(attempt: AttemptId): string {
    const directory = join(this.data.bundles, String(attempt));
    makeDirectorySync(directory, 0o700);
    this.attempts.add(attempt);
    return directory;
  }

  /** Only the agent talks to servers. While it is away, this waits for the next one. */
  async fetch(request: BlobRequest, signal: AbortSignal): Promise<BlobReply> {
    const path = this.data.socket("cache");
    for (;;) {
      const reply = await askOnce<BlobRequest, BlobReply>(path, request, signal).catch(() => undefined);
      if (reply) return reply;
      await sleep(ASK_AGAIN_MS, undefined, { signal });
    }
  }

  discard(attempt: AttemptId): void {
    if (this.attempts.delete(attempt)) this.remove(String(attempt));
  }

  /** Deletes what an earlier launcher kept for any other attempt. */
  retain(attempts: AttemptId[]): void {
    if (!existsSync(this.data.bundles)) return;
    const wanted = new Set(attempts);
    for (const name of readdirSync(this.data.bundles)) {
      const attempt = Number(name) as AttemptId;
      if (wanted.has(attempt)) this.attempts.add(attempt);
      else this.remove(name);
    }
  }

  private remove(name: string): void {
    // If this fails, the next launcher tries again.
    succeeds(() => rmSync(join(this.data.bundles, name), { recursive: true, force: true }));
  }
}
