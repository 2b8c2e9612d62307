import { mkdirSync, statSync } from "node:fs";
import { mkdir, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { forSystem } from "../../model/base/raw-text.ts";
import { errorCode } from "../errors.ts";

/**
 * `mkdir -p`. Node's own `recursive` takes ENOENT to mean that the parent is missing, and so spins for ever where it
 * means something else: under /proc, or in a working directory that has been deleted. These try each level twice at most.
 */

/** Says whether it made `path`, which may have been there. Missing parents get the same mode. */
export function makeDirectorySync(path: string, mode?: number, hasParent = dirname(path) === path): boolean {
  try {
    mkdirSync(forSystem(path), { mode });
    return true;
  } catch (error) {
    if (errorCode(error) === "EEXIST" && statSync(forSystem(path)).isDirectory()) return false;
    if (errorCode(error) !== "ENOENT" || hasParent) throw error;
  }
  makeDirectorySync(dirname(path), mode);
  return makeDirectorySync(path, mode, true);
}

export async function makeDirectory(path: string, mode?: number, hasParent = dirname(path) === path): Promise<void> {
  try {
    return await mkdir(path, { mode, recursive: false });
  } catch (error) {
    if (errorCode(error) === "EEXIST" && (await stat(path)).isDirectory()) return;
    if (errorCode(error) !== "ENOENT" || hasParent) throw error;
  }
  await makeDirectory(dirname(path), mode);
  await makeDirectory(path, mode, true);
}
