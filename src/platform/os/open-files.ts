import { readFileSync } from "node:fs";
import { USUAL_OPEN_FILES } from "../../model/base/descriptors.ts";

/** How many descriptors this process may have open. Node has raised that to the hard limit as it started. */
export function openFilesLimit(): number {
  try {
    return Number(/^Max open files +(\d+)/m.exec(readFileSync("/proc/self/limits", "latin1"))?.[1] ?? USUAL_OPEN_FILES);
  } catch {
    return USUAL_OPEN_FILES;
  }
}
