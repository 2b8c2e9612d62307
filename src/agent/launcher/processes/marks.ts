import { allPids, isAlive, readProc, sendSignal, withDescendants } from "../../os/proc.ts";

/**
 * Each process tree carries a number that its members inherit, whatever session or parent they move to. It is the soft
 * value of RLIMIT_LOCKS, which Linux has not enforced since 2.4 and which survives `env -i` and a rewritten process
 * title. Where that limit cannot be set, it is a variable. Its upper bits name the data directory, so a launcher knows
 * what an earlier one left without trusting any recorded process id.
 */
export const MARK_VARIABLE = "BERTH_TREE";

export const MARKS_PER_NODE = 2 ** 20;

const LIMIT_MARK = /^Max file locks\s+(\d+)/m;
const VARIABLE_MARK = new RegExp(`(?:^|\0)${MARK_VARIABLE}=(\\d+)`);
const LEFTOVER_POLL_MS = 10;

/** `nodeKey` is a 32-bit number. */
export function markOf(pid: number, nodeKey: number): number | undefined {
  const ours = (match: RegExpExecArray | null): number | undefined =>
    match && Math.floor(Number(match[1]) / MARKS_PER_NODE) === nodeKey ? Number(match[1]) : undefined;
  return ours(LIMIT_MARK.exec(readProc(`${pid}/limits`))) ?? ours(VARIABLE_MARK.exec(readProc(`${pid}/environ`)));
}

export function markedPids(nodeKey: number): number[] {
  return allPids().filter((pid) => pid !== process.pid && markOf(pid, nodeKey) !== undefined && isAlive(pid));
}

/** Kills every process that carries one of this node's marks, and their descendants, until none is left. */
export function killMarked(nodeKey: number, gone: () => void, dying: number[] = []): void {
  const found = withDescendants(markedPids(nodeKey)).filter((pid) => pid !== process.pid);
  for (const pid of found) sendSignal(pid, "SIGKILL");
  const left = [...new Set([...dying, ...found])].filter(isAlive);
  if (found.length + left.length === 0) setImmediate(gone);
  else setTimeout(() => killMarked(nodeKey, gone, left), LEFTOVER_POLL_MS);
}
