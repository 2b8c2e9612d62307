import { closeSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { orUndefined, succeeds } from "../../platform/errors.ts";

/** Reads /proc, where any process may vanish at any moment. */

export interface ProcessStatus {
  parent: number;
  group: number;
  /** Only a zombie is left. */
  dead: boolean;
}

export const O_CLOEXEC = 0o2000000;
export const O_PATH = 0o10000000;

const PF_EXITING = 0x4;
const PF_SIGNALED = 0x400;
const SIGKILL_BIT = 0x100;

export const HAS_CHILDREN_FILES = existsSync(`/proc/self/task/${process.pid}/children`);

export function readProc(path: string): string {
  return orUndefined(() => readFileSync(`/proc/${path}`, "latin1")) ?? "";
}

export function listProc(path: string): number[] {
  return orUndefined(() => readdirSync(`/proc/${path}`).map(Number).filter(Number.isInteger)) ?? [];
}

/** Whatever was left open by whoever started the agent would otherwise reach every task. Node's own are spared. */
export function closeInheritedFiles(): void {
  for (const fd of listProc("self/fd")) {
    const flags = /^flags:\s*(\d+)/m.exec(readProc(`self/fdinfo/${fd}`))?.[1];
    if (fd > 2 && flags && (Number.parseInt(flags, 8) & O_CLOEXEC) === 0) closeSync(fd);
  }
}

export function allPids(): number[] {
  return listProc("");
}

export function parsePids(text: string): number[] {
  return text.split(/\s+/).filter(Boolean).map(Number);
}

/** The fields of a process's or a thread's `stat` that follow its name. The first is its state. */
export function statFields(path: number | string): string[] | undefined {
  const stat = readProc(`${path}/stat`);
  return stat ? stat.slice(stat.lastIndexOf(")") + 2).split(" ") : undefined;
}

export function statusOf(pid: number): ProcessStatus | undefined {
  const fields = statFields(pid);
  if (!fields) return undefined;
  // A process whose first thread has exited shows as a zombie while its other threads run on.
  const dead = (fields[0] === "Z" || fields[0] === "X") && Number(fields[17]) <= 1;
  return { parent: Number(fields[1]), group: Number(fields[2]), dead };
}

export function isAlive(pid: number): boolean {
  return statusOf(pid)?.dead === false;
}

/** It is gone, or will be without running another line of its own, however long freeing its memory takes. */
export function isDying(pid: number): boolean {
  const fields = statFields(pid);
  return !fields || (Number(fields[6]) & (PF_EXITING | PF_SIGNALED)) !== 0 || (Number(fields[28]) & SIGKILL_BIT) !== 0;
}

/** The real and the effective id. */
export function uidsOf(pid: number): number[] {
  const [, ...uids] = /^Uid:\s+(\d+)\s+(\d+)/m.exec(readProc(`${pid}/status`)) ?? [];
  return uids.map(Number);
}

/** A way to find children, good for one walk: a kernel without `children` files needs a scan of every process. */
export function childFinder(): (pid: number) => number[] {
  if (HAS_CHILDREN_FILES) {
    return (pid) => listProc(`${pid}/task`).flatMap((thread) => parsePids(readProc(`${pid}/task/${thread}/children`)));
  }
  const parents = allPids().map((pid) => ({ pid, parent: statusOf(pid)?.parent }));
  return (pid) => parents.filter(({ parent }) => parent === pid).map((child) => child.pid);
}

export function withDescendants(roots: number[]): number[] {
  if (roots.length === 0) return roots;
  const childrenOf = childFinder();
  const found = new Set(roots);
  for (const pid of found) for (const child of childrenOf(pid)) found.add(child);
  return [...found];
}

/** The living members of a process group. One that is empty costs no scan. */
export function groupMembers(group: number): number[] {
  if (!succeeds(() => process.kill(-group, 0))) return [];
  return allPids().filter((pid) => statusOf(pid)?.group === group && isAlive(pid));
}

/** As a shell reports a program that a signal ended. */
export function exitCodeOfSignal(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** A negative `pid` is a process group. */
export function sendSignal(pid: number, signal: NodeJS.Signals): void {
  // It may have gone, or it may run as another account and can only be waited for.
  succeeds(() => process.kill(pid, signal));
}
