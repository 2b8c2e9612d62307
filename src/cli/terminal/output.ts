import { styleText } from "node:util";

export type Colour = "red" | "green" | "yellow" | "cyan" | "magenta" | "dim" | "bold";

/** What a terminal would act on: controls, line separators, the marks that reorder text, and raw bytes. */
const UNSAFE = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu;

function spell(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Other people's text, on one line and with nothing in it that a terminal would obey. */
export function safe(text: string): string {
  return text.replace(
    UNSAFE,
    (character) => ({ "\n": "\\n", "\t": "\\t", "\r": "\\r" })[character] ?? spell(character),
  );
}

export function safeLines(text: string): string {
  return text.split("\n").map(safe).join("\n");
}

export function isTerminal(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && process.env.TERM !== "dumb";
}

export function paint(colour: Colour | undefined, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  if (!colour || !isTerminal(stream) || process.env.NO_COLOR) return text;
  return styleText(colour, text, { validateStream: false });
}

/** Set while a progress bar is on the terminal's last line. The bar draws itself again. */
let clearBar: (() => void) | undefined;

export function shareTerminal(clear: (() => void) | undefined): void {
  clearBar = clear;
}

/** Set while a task's unfinished line, such as its own progress bar, is the last thing written. */
let endOpenLine: (() => void) | undefined;

export function setOpenLine(end: (() => void) | undefined): void {
  endOpenLine = end;
}

export function hasOpenLine(): boolean {
  return endOpenLine !== undefined;
}

/** Resolves when the stream can take more, so that a slow reader slows the writer and nothing piles up. */
export function write(stream: NodeJS.WriteStream, data: string | Uint8Array): Promise<void> {
  if (stream.isTTY && !endOpenLine) clearBar?.();
  return new Promise((resolve) => (stream.write(data) ? resolve() : stream.once("drain", resolve)));
}

/** Writes a result to stdout. Like `note`, which writes to stderr, it takes text that is already safe. */
export function print(text: string): void {
  endOpenLine?.();
  if (process.stdout.isTTY) clearBar?.();
  process.stdout.write(`${text}\n`);
}

export function note(text: string): void {
  endOpenLine?.();
  clearBar?.();
  process.stderr.write(`${text}\n`);
}

/** Says, on stderr, what Berth itself is doing. */
export function inform(text: string): void {
  note(`${paint("dim", "berth:", process.stderr)} ${safeLines(text)}`);
}

export function warn(text: string): void {
  note(`${paint("yellow", "warning:", process.stderr)} ${safeLines(text)}`);
}

/** JSON leaves some controls raw. Spelling them out keeps the value the same, and the terminal safe. */
export function toJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, null, indent).replace(UNSAFE, (found) => (found === "\n" ? found : spell(found)));
}

/** Prints `value` for a script, or else what `forPeople` makes of it: a sentence, or its own output. */
export async function report(
  options: { json?: boolean },
  value: unknown,
  forPeople: string | (() => void | Promise<void>),
): Promise<void> {
  if (options.json) print(toJson(value, 2));
  else if (typeof forPeople === "string") print(safeLines(forPeople));
  else await forPeople();
}
