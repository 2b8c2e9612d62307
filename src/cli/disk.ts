import { createReadStream, readFileSync, renameSync, writeFileSync } from "node:fs";
import { getSystemErrorMap } from "node:util";
import { formatSize } from "../model/quantities.ts";
import { InputError } from "../model/refusal.ts";

/** `no such file or directory`, without the system call and the path that Node adds. */
export function systemReason(error: unknown): string {
  const { errno, message } = error as NodeJS.ErrnoException;
  return getSystemErrorMap().get(errno ?? 0)?.[1] ?? message;
}

export function inputName(path: string): string {
  return path === "-" ? "standard input" : path;
}

/** A file, or standard input for `-`. Reading stops at the limit, since a pipe or a device may never end. */
export async function readInput(path: string, limitBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      bytes += chunk.length;
      if (bytes > limitBytes) break;
      chunks.push(chunk);
    }
  } catch (error) {
    throw new InputError(`cannot read ${inputName(path)}: ${systemReason(error)}`);
  }
  if (bytes <= limitBytes) return Buffer.concat(chunks);
  throw new InputError(`${inputName(path)} is larger than the limit of ${formatSize(limitBytes)}`);
}

/** Undefined if there is no such file. */
export function readIfThere(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw new Error(`cannot read ${path}: ${systemReason(error)}`);
  }
}

/** Readers see the old content or the new, and only the owner sees either. */
export function writePrivately(path: string, content: string): void {
  const draft = `${path}.${process.pid}.tmp`;
  try {
    writeFileSync(draft, content, { mode: 0o600, flush: true });
    renameSync(draft, path);
  } catch (error) {
    throw new Error(`cannot write ${path}: ${systemReason(error)}`);
  }
}
