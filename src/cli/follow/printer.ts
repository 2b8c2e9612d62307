import type { JobFrame } from "../../client/follow.ts";
import type { AttemptView } from "../../model/wire/views.ts";
import { describeEnd } from "../jobs/outcome.ts";
import { LabelledLines, type LineSource } from "../terminal/labelled-lines.ts";
import { type Colour, inform, paint, safe, warn, write } from "../terminal/output.ts";

type OutputFrame = Extract<JobFrame, { type: "output" }>;
type StreamName = OutputFrame["stream"];

const LABEL_COLOURS: Colour[] = ["cyan", "magenta", "yellow", "green"];

/** Writes tasks' output as the bytes that they wrote: one task's untouched, several tasks' in labelled lines. */
export class OutputPrinter {
  /** Whether it has been given all that the tasks wrote, so far. */
  whole = true;
  private labelled = false;
  private readonly lines = new LabelledLines();
  private readonly sources = new Map<string, LineSource>();
  private lastEnded: AttemptView | undefined;

  constructor(
    private readonly oneTask: boolean,
    private readonly streams: Record<StreamName, NodeJS.WriteStream> = process,
  ) {}

  async take(frame: JobFrame): Promise<void> {
    if (frame.type === "job") this.labelled = !this.oneTask && (frame.job.taskCount > 1 || frame.job.kind !== "batch");
    else if (frame.type === "warning") {
      warn(frame.message);
      if (frame.incomplete) this.whole = false;
    } else if (frame.type === "output") await this.output(frame);
    else if (frame.type === "attempt") await this.attemptEnded(frame.attempt);
    else await this.flush([...this.sources.keys()]);
  }

  private async output(frame: OutputFrame): Promise<void> {
    const data = Buffer.from(frame.data, "base64");
    if (!this.labelled) {
      this.markNewAttempt();
      return write(this.streams[frame.stream], data);
    }
    return this.lines.add(this.sourceOf(frame), data);
  }

  private async attemptEnded(attempt: AttemptView): Promise<void> {
    if (this.labelled) return this.flush([`${attempt.id}/stdout`, `${attempt.id}/stderr`]);
    this.markNewAttempt();
    this.lastEnded = attempt;
  }

  private markNewAttempt(): void {
    if (this.lastEnded) inform(`attempt ${this.lastEnded.id} ended (${describeEnd(this.lastEnded)}); the next follows`);
    this.lastEnded = undefined;
  }

  private sourceOf({ attempt, index, name, stream }: OutputFrame): LineSource {
    const key = `${attempt}/${stream}`;
    const known = this.sources.get(key);
    if (known) return known;
    const target = this.streams[stream];
    const label = `${paint(LABEL_COLOURS[index % LABEL_COLOURS.length], `[${safe(`${name ?? index}`)}]`, target)} `;
    const source = { label, write: (bytes: Buffer): Promise<void> => write(target, bytes) };
    this.sources.set(key, source);
    return source;
  }

  private async flush(keys: string[]): Promise<void> {
    for (const key of keys) {
      const source = this.sources.get(key);
      this.sources.delete(key);
      if (source) await this.lines.end(source);
    }
  }
}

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
