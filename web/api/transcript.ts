import type { FollowFrame } from "../../src/model/api.ts";

const MOST_CHARACTERS = 300_000;
const MOST_PIECES = 2_000;

// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is left out.
const ESCAPES = /\u001b(?:\[[0-?]*[ -/]*[@-~]|\][^\u0007\u001b]*(?:\u0007|\u001b\\))/g;

export interface Piece {
  id: number;
  kind: "stdout" | "stderr" | "note";
  text: string;
}

/** As a terminal would leave it, but without colour: a line that was drawn again shows only its last state. */
export function readable(text: string): string {
  const lines = text.replace(ESCAPES, "").split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}

/** The end of a job's output, as text. */
export class Transcript {
  readonly pieces: Piece[] = [];
  cut = false;
  /** A character's bytes may come in two frames. */
  private readonly decoders = new Map<string, TextDecoder>();
  private characters = 0;
  private lastId = 0;
  private lastAttempt: number | undefined;

  constructor(
    private readonly labelled: boolean,
    private readonly changed: () => void,
  ) {}

  add({ attempt, index, name, stream, data }: Extract<FollowFrame, { type: "output" }>): void {
    if (attempt !== this.lastAttempt && (this.labelled || this.lastAttempt !== undefined)) {
      this.note(`${name ?? `task ${index}`}, attempt ${attempt}`);
    }
    this.lastAttempt = attempt;
    const decoder = this.decoders.get(`${attempt} ${stream}`) ?? new TextDecoder();
    this.decoders.set(`${attempt} ${stream}`, decoder);
    const binary = atob(data);
    const bytes = new Uint8Array(binary.length).map((_, n) => binary.charCodeAt(n));
    this.append(stream, decoder.decode(bytes, { stream: true }));
  }

  note(text: string): void {
    this.append("note", text);
  }

  private append(kind: Piece["kind"], text: string): void {
    const last = this.pieces.at(-1);
    const continues = last?.kind === kind && kind !== "note" && !last.text.endsWith("\n");
    if (continues) this.pieces[this.pieces.length - 1] = { ...last, text: last.text + text };
    else this.pieces.push({ id: ++this.lastId, kind, text });
    this.characters += text.length;
    while (this.characters > MOST_CHARACTERS || this.pieces.length > MOST_PIECES) {
      const first = this.pieces.shift() as Piece;
      const kept = this.pieces.length < MOST_PIECES ? first.text.slice(this.characters - MOST_CHARACTERS) : "";
      if (kept) this.pieces.unshift({ ...first, text: kept });
      this.characters -= first.text.length - kept.length;
      this.cut = true;
    }
    this.changed();
  }
}
