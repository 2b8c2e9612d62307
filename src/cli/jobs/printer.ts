import type { JobFrame } from "../../client/berth.ts";
import type { AttemptView } from "../../model/views.ts";
import { type Colour, inform, paint, safe, warn, write } from "../output.ts";
import { describeEnd } from "./outcome.ts";

type OutputFrame = Extract<JobFrame, { type: "output" }>;
type StreamName = OutputFrame["stream"];

const NEWLINE = Buffer.from("\n");
const LABEL_COLOURS: Colour[] = ["cyan", "magenta", "yellow", "green"];

/** A labelled line is held until it is whole, but not beyond this length. */
const LONGEST_LINE_BYTES = 2 ** 20;

/** Writes tasks' output as the bytes that they wrote: one task's untouched, several tasks' in whole, labelled lines. */
export class OutputPrinter {
  private labelled = false;
  private readonly unfinished = new Map<string, { frame: OutputFrame; bytes: Buffer }>();
  private lastEnded: AttemptView | undefined;

  constructor(
    private readonly oneTask: boolean,
    private readonly streams: Record<StreamName, NodeJS.WriteStream> = process,
  ) {}

  async take(frame: JobFrame): Promise<void> {
    if (frame.type === "job") this.labelled = !this.oneTask && (frame.job.taskCount > 1 || frame.job.kind !== "batch");
    else if (frame.type === "warning") warn(frame.message);
    else if (frame.type === "output") await this.output(frame);
    else if (frame.type === "attempt") await this.attemptEnded(frame.attempt);
    else await this.flush([...this.unfinished.keys()]);
  }

  private async output(frame: OutputFrame): Promise<void> {
    const data = Buffer.from(frame.data, "base64");
    if (!this.labelled) {
      this.markNewAttempt();
      return write(this.streams[frame.stream], data);
    }
    const key = `${frame.attempt}/${frame.stream}`;
    const bytes = Buffer.concat([this.unfinished.get(key)?.bytes ?? Buffer.alloc(0), data]);
    const lineStart = bytes.lastIndexOf(NEWLINE) + 1;
    const whole = bytes.length - lineStart > LONGEST_LINE_BYTES ? bytes.length : lineStart;
    if (whole === bytes.length) this.unfinished.delete(key);
    else this.unfinished.set(key, { frame, bytes: bytes.subarray(whole) });
    if (whole > 0) await this.writeLines(frame, bytes.subarray(0, whole));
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

  private async flush(keys: string[]): Promise<void> {
    for (const key of keys) {
      const rest = this.unfinished.get(key);
      this.unfinished.delete(key);
      if (rest) await this.writeLines(rest.frame, rest.bytes);
    }
  }

  private writeLines({ index, name, stream }: OutputFrame, bytes: Buffer): Promise<void> {
    const target = this.streams[stream];
    const shown = `${paint(LABEL_COLOURS[index % LABEL_COLOURS.length], `[${safe(`${name ?? index}`)}]`, target)} `;
    // Latin-1 maps each byte to one character and back, so output that is not text passes unharmed.
    const label = Buffer.from(shown).toString("latin1");
    const lines = bytes.toString("latin1").replace(/\n$/, "");
    return write(target, Buffer.from(`${label}${lines.split("\n").join(`\n${label}`)}\n`, "latin1"));
  }
}
