import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { errorCode, orUndefined } from "../../platform/errors.ts";
import { statIfVisible } from "../../platform/os/files.ts";
import { identify, type ProcessIdentity } from "../../platform/os/process.ts";

/** A running `berth agent` of any account. Whoever started it chose all of this but its ids. */
export interface AgentProcess {
  pid: number;
  uid: number;
  gid: number;
  /** A flag's value, or its variable's if this account may read that. */
  option(name: string): string | undefined;
}

/** Empty if the process has ended, or is hidden from this account. */
function readProc(pid: string, file: string): string {
  return orUndefined(() => readFileSync(`/proc/${pid}/${file}`, "utf8")) ?? "";
}

/** Unlike `ns/net`, this tells another account's network namespace too. */
function networkOf(pid: string): number | undefined {
  return statIfVisible(`/proc/${pid}/net/dev`)?.ino;
}

function agentOf(pid: string): AgentProcess | undefined {
  const words = readProc(pid, "cmdline").split("\0");
  const program = words.findIndex((word) => /^berth(\.js)?$/.test(basename(word)));
  if (!basename(words[0] ?? "").startsWith("node") || program < 1 || words[program + 1] !== "agent") return undefined;
  const [, uid, gid] = /^Uid:\s+(\d+).*\nGid:\s+(\d+)/m.exec(readProc(pid, "status")) ?? [];
  // A container with a network of its own is another host.
  if (!uid || !gid || networkOf(pid) !== networkOf("self")) return undefined;
  const variables = readProc(pid, "environ").split("\0");
  const after = (list: string[], prefix: string): string | undefined =>
    list.findLast((each) => each.startsWith(prefix))?.slice(prefix.length);
  const option = (name: string): string | undefined =>
    after(words, `--${name}=`) ??
    words.find((_, position) => words[position - 1] === `--${name}`) ??
    after(variables, `BERTH_AGENT_${name.toUpperCase().replaceAll("-", "_")}=`);
  return { pid: Number(pid), uid: Number(uid), gid: Number(gid), option };
}

export function agentProcesses(): AgentProcess[] {
  return readdirSync("/proc").flatMap((entry) => (/^\d+$/.test(entry) && agentOf(entry)) || []);
}

/** The supervisor or the agent of a directory, if it runs. After a reboot its number may be another program's. */
export function findDaemon(directory: string, name: "supervise" | "agent"): ProcessIdentity | undefined {
  const pid = Number(orUndefined(() => readFileSync(join(directory, `${name}.pid`), "utf8")));
  const identity = identify(pid);
  return readProc(`${pid}`, "cmdline").includes(`${directory}/`) ? identity : undefined;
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
