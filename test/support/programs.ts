import { accessSync, constants } from "node:fs";
import { delimiter, resolve } from "node:path";

/** The path of `program`, which is a path itself or a name to look for on PATH. */
export function findProgram(program: string): string | undefined {
  const directories = program.includes("/") ? ["."] : (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return directories.map((directory) => resolve(directory, program)).find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
