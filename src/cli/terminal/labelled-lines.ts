import { LONGEST_LINE_BYTES } from "../../platform/streams/whole-lines.ts";
import { setOpenLine } from "./output.ts";

/** Text up to and including a line's end, or the carriage returns that draw the line again. */
const SEGMENT = /[^\r\n]*(?:\r+\n?|\n)|[^\r\n]+/g;
const NO_TEXT = /^[\r\n]/;

/** One stream of one task. */
export interface LineSource {
  label: string;
  /** Must take the bytes at once, and resolve when it can take more. */
  write(bytes: Buffer): Promise<void>;
}

/** A source's current line. */
interface Line {
  held: string;
  /** Some of it has been written. The rest is then written as it comes. */
  shown: boolean;
}

/**
 * Merges several sources into labelled lines. A line is held until it is whole, unless it has a carriage return: then
 * it is a progress bar, and is written as it comes, with the label before each drawing. When another source has
 * something to write, the bar's line is ended first. So only labels and newlines are added, and no line has two tasks.
 */
export class LabelledLines {
  private readonly lines = new Map<LineSource, Line>();
  /** Whose unfinished line was written last. */
  private open: { source: LineSource; atStart: boolean } | undefined;

  add(source: LineSource, bytes: Buffer): Promise<void> {
    const line = this.lines.get(source) ?? { held: "", shown: false };
    // Latin-1 maps each byte to one character and back, so output that is not text passes unharmed.
    const text = line.held + bytes.toString("latin1");
    const lineStart = text.lastIndexOf("\n") + 1;
    const rest = text.slice(lineStart);
    const shown = (line.shown && lineStart === 0) || rest.includes("\r") || rest.length > LONGEST_LINE_BYTES;
    this.lines.set(source, { held: shown ? "" : rest, shown });
    return this.write(source, shown ? text : text.slice(0, lineStart), line.shown);
  }

  /** Writes what is left of the source's last line, and ends it. */
  async end(source: LineSource): Promise<void> {
    const line = this.lines.get(source);
    this.lines.delete(source);
    if (line?.held || line?.shown) await this.write(source, `${line.held}\n`, line.shown);
  }

  private async write(source: LineSource, text: string, continues: boolean): Promise<void> {
    const open = this.open?.source === source ? this.open : undefined;
    // A line that was ended for another source needs no second end.
    const fresh = continues && !open ? text.replace(/^\n/, "") : text;
    if (fresh === "") return;
    const ended = open ? undefined : this.endOpenLine();
    const label = Buffer.from(source.label).toString("latin1");
    const labelled = fresh.replace(SEGMENT, (segment, offset: number) => {
      const carriesOn = offset === 0 && open && (!open.atStart || NO_TEXT.test(segment));
      return carriesOn ? segment : label + segment;
    });
    const written = source.write(Buffer.from(labelled, "latin1"));
    this.setOpen(fresh.endsWith("\n") ? undefined : { source, atStart: fresh.endsWith("\r") });
    await Promise.all([ended, written]);
  }

  private endOpenLine(): Promise<void> | undefined {
    const written = this.open?.source.write(Buffer.from("\n"));
    this.setOpen(undefined);
    return written;
  }

  private setOpen(open: LabelledLines["open"]): void {
    this.open = open;
    // The source's next write meets the same failure, and has a caller to hear of it.
    setOpenLine(open && ((): void => void this.endOpenLine()?.catch(() => undefined)));
  }
}
