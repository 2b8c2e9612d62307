import { parseDuration, parseSize } from "../../model/base/quantities.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { Field } from "../syntax/field.ts";
import { readFields, textFields } from "../syntax/table.ts";

/** The grammars and units of dstack's values. */

const BARE_NUMBER = /^\d+(\.\d+)?$/;

export function seconds(text: string): number {
  return parseDuration(BARE_NUMBER.test(text) ? `${text}s` : text);
}

export function gigabytes(text: string): number {
  return parseSize(BARE_NUMBER.test(text) ? `${text}GB` : text);
}

export function amount(text: string): number {
  if (/^[\d.]+(e[+-]?\d+)?$/i.test(text) && Number.isFinite(Number(text))) return Number(text);
  throw new InputError(`${JSON.stringify(text)} is not a number or a range; write it like 2, 2..8 or 2..`);
}

export function wholeNumber(text: string): number {
  if (Number.isInteger(amount(text))) return amount(text);
  throw new InputError(`${text} is not a whole number`);
}

function rangeText(field: Field): string {
  if (field.kind !== "map") return field.text();
  const { min = "", max = "" } = readFields(field, textFields("min", "max"));
  return `${min}..${max}`;
}

/** The ends of `N`, `A..B`, `A..`, `..B` or `{min, max}`. */
export function readRange(
  field: Field,
  parse: (text: string) => number,
  text = rangeText(field),
): { min?: number; max?: number } {
  const range = text.replaceAll(" ", "");
  if (!range.includes("..")) {
    const only = field.withLocation(() => parse(range));
    return { min: only, max: only };
  }
  const ends = range.split("..");
  if (range === ".." || ends.length > 2) field.fail(`${range} is not a range; write it like 2..8, 2.. or ..8`);
  const [min, max] = ends.map((end) => (end === "" ? undefined : field.withLocation(() => parse(end))));
  if (min !== undefined && max !== undefined && min > max) field.fail(`the range ${range} runs backwards`);
  return { min, max };
}

/** What a range of resources asks for: its lower end, if it has one. */
export function lowerEnd(field: Field, parse: (text: string) => number, text = rangeText(field)): number | undefined {
  const { min } = readRange(field, parse, text);
  const range = text.replaceAll(" ", "");
  const [low, high] = range.split("..");
  const effect = low ? `asks for its lower end, ${low}` : "has no lower end, so the default applies";
  if (high !== undefined) field.warn(`the range ${range} ${effect}`);
  return min;
}
