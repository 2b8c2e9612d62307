import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Chunk } from "../../platform/bundles/chunks.ts";
import { sha256 } from "../../platform/hash.ts";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import { writePrivately } from "../../platform/os/files.ts";

/**
 * This machine remembers the last bundle that it uploaded from each path, so that the next can go as a delta. It is only
 * a cache: the server checks the hash of what it assembles, and without a base all is sent.
 */

const KEPT_FOR_MS = 30 * 86_400_000;

export interface DeltaBase {
  blob: string;
  /** The server's signed statement that this user has sent that blob. */
  proof: string;
  averageChunkBytes: number;
  chunks: Chunk[];
}

function directory(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "berth", "uploads");
}

/** A token stands for one user of one cluster. */
function fileOf(token: string, path: string): string {
  return join(directory(), sha256(`${token} ${resolve(path)}`));
}

export function loadDeltaBase(token: string, path: string): DeltaBase | undefined {
  try {
    const text = readFileSync(fileOf(token, path), "utf8");
    const json = text.slice(text.indexOf("\n") + 1);
    return text.startsWith(sha256(json)) ? JSON.parse(json) : undefined;
  } catch {
    return undefined;
  }
}

export function saveDeltaBase(token: string, path: string, base: DeltaBase): void {
  try {
    makeDirectorySync(directory(), 0o700);
    const json = JSON.stringify(base);
    writePrivately(fileOf(token, path), `${sha256(json)}\n${json}`);
    for (const file of readdirSync(directory()).map((name) => join(directory(), name)))
      if (Date.now() - statSync(file).mtimeMs > KEPT_FOR_MS) rmSync(file);
  } catch {
    // A home that cannot be written to costs only the time of sending everything again.
  }
}
