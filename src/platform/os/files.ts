import { readFileSync, renameSync, type Stats, statSync, writeFileSync } from "node:fs";
import { getSystemErrorMap } from "node:util";
import { USUAL_OPEN_FILES } from "../../model/base/descriptors.ts";
import { forSystem } from "../../model/base/raw-text.ts";
import { errorCode, orUndefined } from "../errors.ts";

/** `no such file or directory`, without the system call and the path that Node adds. */
export function systemReason(error: unknown): string {
  const { errno, message } = error as NodeJS.ErrnoException;
  return getSystemErrorMap().get(errno ?? 0)?.[1] ?? message;
}

/** Undefined if there is no such file. */
export function readIfThere(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined;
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

/** Undefined if there is no such file, or it cannot be looked at. */
export function statIfVisible(file: string): Stats | undefined {
  return orUndefined(() => statSync(forSystem(file), { throwIfNoEntry: false }));
}

/** How many descriptors this process may have open. Node has raised that to the hard limit as it started. */
export function openFilesLimit(): number {
  const limits = orUndefined(() => readFileSync("/proc/self/limits", "latin1")) ?? "";
  return Number(/^Max open files +(\d+)/m.exec(limits)?.[1] ?? USUAL_OPEN_FILES);
}
