/** Writes a reply's JSON a piece at a time, so that no step takes long and the whole is never in memory. */

/** About how many characters a piece has. A reply of one piece is small. */
const PIECE_LENGTH = 32 * 1024;

/** A number, a flag or some punctuation counts as this many characters. */
const LENGTH_OF_VALUE = 8;

const VIEWS_AT_ONCE = 100;

class ListInParts {
  constructor(readonly parts: AsyncIterable<unknown[]>) {}
}

/** A list for a handler to return, whose parts are made only as the caller takes them. It has the type that they see. */
export function inParts<T>(parts: AsyncIterable<T[]>): T[] {
  return new ListInParts(parts) as unknown as T[];
}

/** The same for records, each of which gets its view only when that is wanted. */
export function viewsOf<T, View>(parts: AsyncIterable<T[]> | T[][], toView: (record: T) => View): View[] {
  async function* views(): AsyncGenerator<View[]> {
    for await (const part of parts)
      for (let at = 0; at < part.length; at += VIEWS_AT_ONCE) yield part.slice(at, at + VIEWS_AT_ONCE).map(toView);
  }
  return inParts(views());
}

/** What is left of `budget` after the value. It looks no further once that is negative. */
function budgetAfter(value: unknown, budget: number): number {
  if (typeof value === "string") return budget - value.length - LENGTH_OF_VALUE;
  let left = budget - LENGTH_OF_VALUE;
  if (typeof value !== "object" || value === null) return left;
  if (value instanceof ListInParts) return -1;
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length && left >= 0; at++) left = budgetAfter(value[at], left);
    return left;
  }
  for (const key in value) {
    left = budgetAfter((value as Record<string, unknown>)[key], left - key.length);
    if (left < 0) break;
  }
  return left;
}

export function isSmall(value: unknown): boolean {
  return budgetAfter(value, PIECE_LENGTH) >= 0;
}

async function* textsOf(value: unknown): AsyncGenerator<string> {
  if (isSmall(value)) yield JSON.stringify(value) ?? "null";
  else if (typeof value === "string") yield* textsOfString(value);
  else if (value instanceof ListInParts) yield* textsOfList(value.parts);
  else if (Array.isArray(value)) yield* textsOfList([value]);
  else {
    let opening = "{";
    for (const key in value as object) {
      const field = (value as Record<string, unknown>)[key];
      if (field === undefined) continue;
      const name = `${opening}${JSON.stringify(key)}:`;
      opening = ",";
      if (isSmall(field)) yield name + JSON.stringify(field);
      else {
        yield name;
        yield* textsOf(field);
      }
    }
    yield opening === "{" ? "{}" : "}";
  }
}

function* textsOfString(text: string): Generator<string> {
  yield '"';
  for (let at = 0; at < text.length; ) {
    // The halves of a surrogate pair stay together.
    const end = at + PIECE_LENGTH + ((text.codePointAt(at + PIECE_LENGTH - 1) ?? 0) > 0xffff ? 1 : 0);
    yield JSON.stringify(text.slice(at, end)).slice(1, -1);
    at = end;
  }
  yield '"';
}

async function* textsOfList(parts: AsyncIterable<unknown[]> | unknown[][]): AsyncGenerator<string> {
  let opening = "[";
  for await (const part of parts) {
    for (let at = 0; at < part.length; opening = ",") {
      const end = endOfRun(part, at);
      if (end > at) yield opening + JSON.stringify(part.slice(at, end)).slice(1, -1);
      else {
        yield opening;
        yield* textsOf(part[at]);
      }
      at = Math.max(end, at + 1);
    }
  }
  yield opening === "[" ? "[]" : "]";
}

/** Where the entries from `start` on stop being small together. */
function endOfRun(list: unknown[], start: number): number {
  let budget = PIECE_LENGTH;
  for (let at = start; at < list.length; at++) {
    budget = budgetAfter(list[at], budget);
    if (budget < 0) return at;
  }
  return list.length;
}

/** Together they are what `JSON.stringify` gives for plain data. The last piece is the generator's result. */
export async function* jsonPieces(value: unknown): AsyncGenerator<string, string> {
  let piece = "";
  for await (const text of textsOf(value)) {
    if (piece.length >= PIECE_LENGTH) {
      yield piece;
      piece = "";
    }
    piece += text;
  }
  return piece;
}
