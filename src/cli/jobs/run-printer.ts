import type { JobFrame } from "../../client/berth.ts";
import { inform } from "../output.ts";
import { OutputPrinter } from "./printer.ts";

const MOST_REMARKS = 10;

/** Also tells what a node had to say of a task that succeeded, which the summary of a job of many would pass over. */
export class RunPrinter extends OutputPrinter {
  private manyTasksOf: number | undefined;
  private remarks = 0;

  override async take(frame: JobFrame): Promise<void> {
    await super.take(frame);
    if (frame.type === "job" && (frame.job.taskCount > 1 || frame.job.workflow)) this.manyTasksOf = frame.job.id;
    if (frame.type !== "attempt" || this.manyTasksOf === undefined) return;
    const { state, message } = frame.attempt;
    if (state !== "succeeded" || message === null) return;
    this.remarks++;
    if (this.remarks <= MOST_REMARKS) inform(`task ${frame.name ?? frame.index}: ${message}`);
    if (this.remarks === MOST_REMARKS + 1) inform(`\`berth tasks ${this.manyTasksOf}\` shows further such messages`);
  }
}
