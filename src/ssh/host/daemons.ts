import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../../platform/errors.ts";
import { identify, type ProcessIdentity } from "../../platform/os/process.ts";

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

/** Those in Berth's directory of some account. There are none if this account may not look. */
export function agentDirectories(base: string): string[] {
  try {
    const entries = readdirSync(join(base, "nodes"), { withFileTypes: true });
    return entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(base, "nodes", name));
  } catch (error) {
    if (errorCode(error) === "ENOENT" || errorCode(error) === "EACCES") return [];
    throw error;
  }
}
