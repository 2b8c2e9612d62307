import { readFileSync } from "node:fs";
import { join } from "node:path";
import { identify, type ProcessIdentity } from "../../../platform/process.ts";

/** The supervisor or the agent of a directory, if it runs. After a reboot its number may be another program's. */
export function findDaemon(directory: string, name: "supervise" | "agent"): ProcessIdentity | undefined {
  try {
    const pid = Number(readFileSync(join(directory, `${name}.pid`), "utf8"));
    const identity = identify(pid);
    return readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(`${directory}/`) ? identity : undefined;
  } catch {
    return undefined;
  }
}
