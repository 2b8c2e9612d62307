import { parseDuration, parseSize } from "../../model/quantities.ts";
import { InputError } from "../../model/refusal.ts";
import type { Field } from "../syntax/field.ts";
import { readFields } from "../syntax/table.ts";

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

function rangeText(field: Field): string {
  if (field.kind !== "map") return field.text();
  const { min = "", max = "" } = readFields<{ min: string; max: string }>(field, {
    min: (end) => ({ min: end.text() }),
    max: (end) => ({ max: end.text() }),
  });
  return `${min}..${max}`;
}

/** What `N`, `A..B`, `A..`, `..B` or `{min, max}` asks for: its lower end, if it has one. */
export function lowerEnd(field: Field, parse: (text: string) => number, text = rangeText(field)): number | undefined {
  const range = text.replaceAll(" ", "");
  if (!range.includes("..")) return field.blame(() => parse(range));
  const [low = "", high = "", ...more] = range.split("..");
  if (range === ".." || more.length > 0) field.fail(`${range} is not a range; write it like 2..8, 2.. or ..8`);
  const [least, most] = [low, high].map((end) => (end === "" ? undefined : field.blame(() => parse(end))));
  if (least !== undefined && most !== undefined && least > most) field.fail(`the range ${range} runs backwards`);
  field.warn(
    `the range ${range} ${low ? `asks for its lower end, ${low}` : "has no lower end, so the default applies"}`,
  );
  return least;
}
