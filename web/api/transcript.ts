import type { FollowFrame } from "../../src/model/wire/api.ts";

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
  /** Where there are several tasks: the id of the piece that has each stream's unfinished line. */
  private readonly openLines = new Map<string, number>();
  private characters = 0;
  private lastId = 0;
  private lastAttempt: number | undefined;

  constructor(
    private readonly labelled: boolean,
    private readonly changed: () => void,
  ) {}

  add({ attempt, index, name, stream, data }: Extract<FollowFrame, { type: "output" }>): void {
    const source = `${attempt} ${stream}`;
    const decoder = this.decoders.get(source) ?? new TextDecoder();
    this.decoders.set(source, decoder);
    const binary = atob(data);
    const bytes = new Uint8Array(binary.length).map((_, n) => binary.charCodeAt(n));
    const text = this.continueLine(source, decoder.decode(bytes, { stream: true }));
    if (text !== "") {
      if (attempt !== this.lastAttempt && (this.labelled || this.lastAttempt !== undefined)) {
        this.append("note", `${name ?? `task ${index}`}, attempt ${attempt}`);
      }
      this.lastAttempt = attempt;
      this.append(stream, text);
      if (this.labelled && !text.endsWith("\n")) this.openLines.set(source, this.lastId);
    }
    this.trim();
  }

  note(text: string): void {
    this.append("note", text);
    this.trim();
  }

  /** A line goes on where it began, even if other tasks have written since. Returns what is left of the text. */
  private continueLine(source: string, text: string): string {
    const id = this.openLines.get(source);
    const at = id === undefined ? -1 : this.pieces.findLastIndex((piece) => piece.id === id);
    const length = text.indexOf("\n") + 1 || text.length;
    if (text.includes("\n")) this.openLines.delete(source);
    if (at < 0) return text;
    this.extend(at, text.slice(0, length));
    return text.slice(length);
  }

  private append(kind: Piece["kind"], text: string): void {
    const last = this.pieces.at(-1);
    const continues = last?.kind === kind && kind !== "note" && !last.text.endsWith("\n");
    if (!continues) this.pieces.push({ id: ++this.lastId, kind, text: "" });
    this.extend(this.pieces.length - 1, text);
  }

  private extend(at: number, text: string): void {
    const piece = this.pieces[at] as Piece;
    this.pieces[at] = { ...piece, text: piece.text + text };
    this.characters += text.length;
  }

  private trim(): void {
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
