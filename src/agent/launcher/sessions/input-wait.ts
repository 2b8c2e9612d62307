import { withDescendants } from "../../os/proc.ts";
import { Activity, type FileId, isBlockedReading, isPolling } from "../processes/activity.ts";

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
