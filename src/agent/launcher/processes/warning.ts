import { constants } from "node:os";
import { readProc, sendSignal } from "../../os/proc.ts";

/** A program that takes its signals with `sigwait` or a `signalfd` blocks them. */
const LISTENING = /^Sig(?:Cgt|Blk):\s*([0-9a-f]+)$/gm;

function listensFor(pid: number, signal: NodeJS.Signals): boolean {
  if (process.platform !== "linux") return true;
  const bit = 1n << BigInt(constants.signals[signal] - 1);
  return [...readProc(`${pid}/status`).matchAll(LISTENING)].some(([, mask]) => (BigInt(`0x${mask}`) & bit) !== 0n);
}

/**
 * Signals those of a task's processes that have a handler, and returns them. The signal would kill any other, such as
 * the `sh -c` around the program that is to save, or the `tee` behind it.
 */
export function warnListeners(pids: number[], signal: string): number[] {
  const listeners = pids.filter((pid) => listensFor(pid, signal as NodeJS.Signals));
  for (const pid of listeners) sendSignal(pid, signal as NodeJS.Signals);
  return listeners;
}
