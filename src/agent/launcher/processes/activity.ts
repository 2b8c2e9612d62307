import { statIfVisible } from "../../../platform/os/files.ts";
import { listProc, readProc, statFields, withDescendants } from "../../os/proc.ts";

/** What processes are doing, as /proc shows it. A system call is visible only to an account that may trace them. */

/** The numbers of `read`, `readv` and `splice`, and of `write` and `writev`. The first argument of each is a file. */
const SYSCALLS: Partial<Record<NodeJS.Architecture, { read: number[]; write: number[] }>> = {
  x64: { read: [0, 19, 275], write: [1, 20] },
  arm64: { read: [63, 65, 76], write: [64, 66] },
};

/** The fields of `stat` with the CPU time of a process, and of the children that it has reaped. */
const CPU_FIELDS = [11, 12, 13, 14];

export interface FileId {
  dev: number;
  ino: number;
}

function threadsOf(pid: number): string[] {
  return listProc(`${pid}/task`).map((thread) => `${pid}/task/${thread}`);
}

/** The descriptor that a thread is waiting to read or to write, if any. */
function blockedOn(thread: string, kind: "read" | "write"): number | undefined {
  const [call = "", fd] = readProc(`${thread}/syscall`).split(" ");
  return SYSCALLS[process.arch]?.[kind].includes(Number.parseInt(call, 10)) ? Number(fd) : undefined;
}

/** One that waits to write has something still to deliver. */
function isBusy(thread: string): boolean {
  const state = statFields(thread)?.[0];
  return state === "R" || state === "D" || blockedOn(thread, "write") !== undefined;
}

/** Tells whether a changing set of processes is at work. */
export class Activity {
  private cpuTicks: number | undefined;

  /** Whether they have used CPU since the last look, or are running, waiting for a disk or waiting to write now. */
  check(pids: number[]): boolean {
    const before = this.cpuTicks;
    this.cpuTicks = 0;
    for (const pid of pids) {
      const fields = statFields(pid);
      for (const field of CPU_FIELDS) this.cpuTicks += Number(fields?.[field] ?? 0);
    }
    return this.cpuTicks !== (before ?? this.cpuTicks) || pids.some((pid) => threadsOf(pid).some(isBusy));
  }
}

export function openFileOf(pid: number, fd: number): FileId | undefined {
  return statIfVisible(`/proc/${pid}/fd/${fd}`);
}

function refersTo(pid: number, fd: number | undefined, file: FileId): boolean {
  const open = fd === undefined ? undefined : openFileOf(pid, fd);
  return open?.dev === file.dev && open.ino === file.ino;
}

function isBlockedReading(pid: number, file: FileId): boolean {
  return threadsOf(pid).some((thread) => refersTo(pid, blockedOn(thread, "read"), file));
}

/** Whether an event loop of the process has asked epoll about the file. */
function isPolling(pid: number, file: FileId): boolean {
  const targets = (fd: number): number[] =>
    [...readProc(`${pid}/fdinfo/${fd}`).matchAll(/^tfd:\s*(\d+)/gm)].map((match) => Number(match[1]));
  return listProc(`${pid}/fdinfo`).some((fd) => targets(fd).some((target) => refersTo(pid, target, file)));
}

/** A task's first process as the node sees it, and the file that is its standard input. */
export interface StdinReader {
  pid: number;
  input: FileId;
}

/** Tells whether a task does nothing but wait for input. */
export class InputWait {
  private readonly activity = new Activity();

  /**
   * An event loop counts only if the task has had input. Programs such as `mpirun` watch theirs in order to pass it on,
   * and end well without any.
   */
  check({ pid, input }: StdinReader, hasHadInput: boolean): boolean {
    const members = withDescendants([pid]);
    if (this.activity.check(members)) return false;
    return members.some((each) => isBlockedReading(each, input) || (hasHadInput && isPolling(each, input)));
  }
}
