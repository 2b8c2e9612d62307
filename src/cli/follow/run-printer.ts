import type { JobFrame } from "../../client/follow.ts";
import { inform } from "../terminal/output.ts";
import { OutputPrinter } from "./printer.ts";

const MOST_MESSAGES = 10;

/** Also prints a node's messages about tasks that succeeded, which the summary of an array or a workflow leaves out. */
export class RunPrinter extends OutputPrinter {
  private manyTasksOf: number | undefined;
  private messages = 0;

  override async take(frame: JobFrame): Promise<void> {
    await super.take(frame);
    if (frame.type === "job" && (frame.job.taskCount > 1 || frame.job.workflow)) this.manyTasksOf = frame.job.id;
    if (frame.type !== "attempt" || this.manyTasksOf === undefined) return;
    const { state, message } = frame.attempt;
    if (state !== "succeeded" || message === null) return;
    this.messages++;
    if (this.messages <= MOST_MESSAGES) inform(`task ${frame.name ?? frame.index}: ${message}`);
    if (this.messages === MOST_MESSAGES + 1) inform(`\`berth tasks ${this.manyTasksOf}\` shows further such messages`);
  }
}
