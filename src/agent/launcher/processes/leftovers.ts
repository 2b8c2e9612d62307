import { formatDuration } from "../../../model/base/quantities.ts";
import { isAlive, readProc, withDescendants } from "../../os/proc.ts";
import { Activity } from "./activity.ts";
import { quoted } from "./unstartable.ts";

/** Leftover processes are idle once this many checks in a row have found them so. */
const IDLE_CHECKS = 2;
const MOST_NAMED = 5;

/** How long the processes that a program leaves behind may run on. */
export interface LeftoverLimits {
  /** While they are idle. */
  lingerMs: number;
  /** While they work, as the `gzip` of `> >(gzip >out.gz)` does. */
  graceMs: number;
}

/** Decides when the processes that a program has left behind are to be killed, and remembers that they were. */
export class Leftovers {
  /** For the program's owner, as the end of a sentence. Set once any has been signalled. */
  killed: string | undefined;

  private readonly activity = new Activity();
  private checkedAtMs = performance.now();
  private spentMs = 0;
  private idleChecks = 0;

  constructor(
    private readonly limits: LeftoverLimits,
    roots: number[],
  ) {
    this.activity.check(withDescendants(roots));
  }

  /** Time in which their output is `paused` for a slow reader does not count against them. */
  areOverdue(roots: number[], paused: boolean): boolean {
    const { lingerMs, graceMs } = this.limits;
    const elapsedMs = performance.now() - this.checkedAtMs;
    if (elapsedMs < lingerMs / IDLE_CHECKS) return false;
    this.checkedAtMs += elapsedMs;
    if (!paused) this.spentMs += elapsedMs;
    const members = withDescendants(roots);
    this.idleChecks = this.activity.check(members) ? 0 : this.idleChecks + 1;
    if (this.idleChecks >= IDLE_CHECKS) this.noteKill(members, "for being idle");
    else if (this.spentMs >= Math.max(graceMs, lingerMs))
      this.noteKill(members, `while still at work, after the stop grace of ${formatDuration(graceMs)}`);
    else return false;
    return true;
  }

  noteKill(members: number[], circumstance: string): void {
    const names = [...new Set(members.filter(isAlive).map((pid) => readProc(`${pid}/comm`).trim()))].filter(Boolean);
    if (names.length === 0) return;
    const listed = names.slice(0, MOST_NAMED).map(quoted).join(", ") + (names.length > MOST_NAMED ? " and more" : "");
    this.killed ??= `what it left running (${listed}) was killed ${circumstance}`;
  }
}

/** A message stands in for the exit code wherever an end is described, so it names that too. */
export function describeKilled(exitCode: number, killed: string | undefined): string | null {
  if (killed === undefined) return null;
  return `it exited with code ${exitCode}, and ${killed}; make it wait for any process whose work matters`;
}
