import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { until } from "./until.ts";

export interface ProcessInfo {
  pid: number;
  parent: number;
  command: string;
}

/** A zombie holds nothing and may never be reaped in a container, so it counts as gone. */
export function isAlive(pid: number): boolean {
  const state = statFields(pid)[0];
  return state !== undefined && state !== "Z" && state !== "X";
}

export function isLauncher({ command }: ProcessInfo): boolean {
  return command.includes("/launcher.js ");
}

export function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
  }
}

/**
 * The processes that belong to a temporary directory, with their descendants. Launchers and tasks outlive their
 * parents on purpose, so they are known by having the directory in their arguments, environment or working directory.
 */
export function processesOf(directory: string): ProcessInfo[] {
  const all = (existsSync("/proc") ? readdirSync("/proc") : [])
    .map(Number)
    .filter((pid) => Number.isInteger(pid) && pid !== process.pid && isAlive(pid))
    .map((pid) => ({ pid, parent: Number(statFields(pid)[1]), command: read(pid, "cmdline").replaceAll("\0", " ") }));
  const found = new Set(all.filter(({ pid }) => mentions(pid, directory)).map(({ pid }) => pid));
  for (const pid of found) for (const child of all) if (child.parent === pid) found.add(child.pid);
  return all.filter(({ pid }) => found.has(pid));
}

export async function killProcessesOf(directory: string): Promise<void> {
  await until(
    () => {
      const left = processesOf(directory);
      for (const { pid } of left) signal(pid, "SIGKILL");
      return left.length === 0;
    },
    { what: `the processes of ${directory} to die` },
  );
}

function mentions(pid: number, directory: string): boolean {
  const text = `${read(pid, "cmdline")}${read(pid, "environ")}${workingDirectory(pid)}\0`;
  return text.includes(`${directory}/`) || text.includes(`${directory}\0`);
}

/** Those after the command's name, which may itself hold spaces and brackets. */
function statFields(pid: number): string[] {
  const stat = read(pid, "stat");
  return stat ? stat.slice(stat.lastIndexOf(")") + 2).split(" ") : [];
}

function read(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

function workingDirectory(pid: number): string {
  try {
    return readlinkSync(`/proc/${pid}/cwd`);
  } catch {
    return "";
  }
}
