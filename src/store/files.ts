import { randomUUID } from "node:crypto";
import { chmod, type FileHandle, open, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { errorCode } from "../platform/errors.ts";
import { makeDirectory } from "../platform/os/directories.ts";
import { StoreError } from "./store.ts";

/** A failure of the file system, as a store reports it. */
export function fileFailure(error: unknown, path: string, otherwise: StoreError["kind"]): StoreError {
  if (error instanceof StoreError) return error;
  const code = errorCode(error);
  if (code === "ENOSPC" || code === "EDQUOT") return diskFull(path);
  return new StoreError(otherwise, `cannot use ${path}: ${(error as Error).message}`, { cause: error });
}

export function diskFull(path: string): StoreError {
  return new StoreError("full", `the disk that holds ${path} is full; free some space on it`);
}

/** A directory with other things in it may be shared on purpose, so it keeps its mode. Our files are private anyway. */
export async function makePrivateDirectory(path: string): Promise<void> {
  await makeDirectory(path, 0o700);
  if ((await readdir(path)).length > 0) return;
  await chmod(path, 0o700).catch((error) => {
    if (errorCode(error) !== "EPERM") throw error;
  });
}

/** Flushes a file's bytes, or a directory's names. */
export async function syncPath(path: string): Promise<void> {
  const handle = await open(path, "r");
  await handle.sync().finally(() => handle.close());
}

/** For `catch`: a missing file gives undefined. */
export function ifMissing(error: unknown): undefined {
  if (errorCode(error) !== "ENOENT") throw error;
  return undefined;
}

/** A private file that has no name, so that not even a crash leaves it behind. */
export async function openNameless(directory: string, flags: "wx+" | "ax+" = "wx+"): Promise<FileHandle> {
  const path = join(directory, `.${randomUUID()}`);
  const file = await open(path, flags, 0o600);
  await rm(path);
  return file;
}
