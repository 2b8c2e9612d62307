/** A line is held until it is whole, but not beyond this length. */
export const LONGEST_LINE_BYTES = 2 ** 20;

/** A line that stays unfinished for this long is a prompt, or the like, and somebody may be waiting to see it. */
const FLUSH_AFTER_MS = 2_000;

/** A piece this large is a program's full buffer, which ends anywhere. The rest of its last line comes with the next. */
const BUFFER_BYTES = 4096;

const PROGRESS_BAR = /\r[^\r]/;

/** Passes on one writer's bytes, unchanged, in pieces that end with a line, so that others can write to the same place. */
export class WholeLines {
  /** In Latin-1, which maps each byte to one character and back, so output that is not text passes unharmed. */
  private held = "";
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly write: (bytes: Buffer) => void) {}

  add(piece: Buffer): void {
    const text = piece.toString("latin1");
    const lineStart = text.lastIndexOf("\n") + 1;
    this.held += text.slice(0, lineStart);
    if (lineStart > 0) this.flush();
    this.held += text.slice(lineStart);
    if (this.held.length > LONGEST_LINE_BYTES || PROGRESS_BAR.test(text.slice(lineStart))) this.flush();
    else if (this.held !== "" && piece.length < BUFFER_BYTES) this.timer ??= this.flushLater();
  }

  /** Writes what is held, whole or not. */
  flush(): void {
    const { held } = this;
    clearTimeout(this.timer);
    this.timer = undefined;
    this.held = "";
    if (held !== "") this.write(Buffer.from(held, "latin1"));
  }

  private flushLater(): NodeJS.Timeout {
    // After a stall of this process timers come before reads, and the line's end may be waiting to be read.
    const timer = setTimeout(() => setImmediate(() => this.timer === timer && this.flush()), FLUSH_AFTER_MS);
    return timer;
  }
}
