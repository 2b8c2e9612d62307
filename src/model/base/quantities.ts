import { LIMITS } from "./limits.ts";
import { InputError } from "./refusal.ts";

const SECOND_MS = 1_000;
const MINUTE_MS = 60_000;
const HOUR_MS = 3_600_000;
const DAY_MS = 86_400_000;

/** In the order in which a duration spells them. */
const UNIT_MS = { w: 7 * DAY_MS, d: DAY_MS, h: HOUR_MS, m: MINUTE_MS, s: SECOND_MS, ms: 1 };
const NUMBER = String.raw`\d+(?:\.\d+)?|\.\d+`;
const BARE_NUMBER = new RegExp(`^(?:${NUMBER})$`);
const WITH_UNITS = new RegExp(
  `^${Object.keys(UNIT_MS)
    .map((unit) => `(?:(${NUMBER}) ?${unit} ?)?`)
    .join("")}$`,
);
const CLOCK_FORM = /^(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)$/;

const SIZE = new RegExp(`^(${NUMBER}) ?(?:([kmgtp])i?b?|b)$`, "i");
const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const MAX_BYTES = 2 ** 50;

function total(amounts: (string | undefined)[], unitsMs: number[]): number {
  return unitsMs.reduce((sum, unitMs, n) => sum + Number(amounts[n] ?? 0) * unitMs, 0);
}

function exactDurationMs(text: string): number {
  if (text === "0") return 0;
  if (BARE_NUMBER.test(text)) {
    throw new InputError(`the duration ${text} has no unit; write ${text}s, ${text}m or ${text}h`);
  }
  const [, large, small] = /^(\d+):(\d\d)$/.exec(text) ?? [];
  if (large) throw new InputError(`the duration ${text} is ambiguous; write ${large}h${small}m or ${large}m${small}s`);
  const clock = CLOCK_FORM.exec(text);
  if (clock) return total(clock.slice(1), [DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS]);
  const parts = text === "" ? null : WITH_UNITS.exec(text);
  if (parts) return total(parts.slice(1), Object.values(UNIT_MS));
  throw new InputError(`${JSON.stringify(text)} is not a duration; write it like 90s, 250ms, 1h30m, 2d or 1:30:00`);
}

/** Reads `90s`, `250ms`, `1h30m`, `2d` or `1:30:00` into milliseconds. Only zero may come without a unit. */
export function parseDuration(text: string): number {
  const trimmed = text.trim();
  const ms = exactDurationMs(trimmed);
  if (ms > LIMITS.durationMs) throw new InputError(`the duration ${trimmed} is longer than the limit of 100 years`);
  if (ms > 0 && ms < 0.5) throw new InputError(`the duration ${trimmed} is shorter than a millisecond`);
  return Math.round(ms);
}

/** Text that parseDuration reads back, to no more than `ms`: from a minute on, parts of a second are dropped. */
export function formatDuration(ms: number): string {
  const wholeMs = Math.max(0, Math.floor(ms));
  if (wholeMs > 0 && wholeMs < SECOND_MS) return `${wholeMs}ms`;
  if (wholeMs < MINUTE_MS) return `${wholeMs / SECOND_MS}s`;
  let text = "";
  let restMs = wholeMs;
  for (const unit of ["d", "h", "m", "s"] as const) {
    if (restMs >= UNIT_MS[unit]) text += `${Math.floor(restMs / UNIT_MS[unit])}${unit}`;
    restMs %= UNIT_MS[unit];
  }
  return text;
}

/** Reads `512M`, `4GB` or `4GiB`, in any case and all in steps of 1024, into bytes. Only zero needs no unit. */
export function parseSize(text: string): number {
  const trimmed = text.trim();
  if (trimmed === "0") return 0;
  if (BARE_NUMBER.test(trimmed)) {
    throw new InputError(`the size ${trimmed} has no unit; write ${trimmed}M or ${trimmed}G`);
  }
  const [, amount, prefix] = SIZE.exec(trimmed) ?? [];
  if (!amount) throw new InputError(`${JSON.stringify(trimmed)} is not a size; write it like 512M, 4GB or 4GiB`);
  const steps = prefix ? "kmgtp".indexOf(prefix.toLowerCase()) + 1 : 0;
  const bytes = Math.ceil(Number(amount) * 1024 ** steps);
  if (bytes > MAX_BYTES) throw new InputError(`the size ${trimmed} is larger than the limit of 1PiB`);
  return bytes;
}

/** For people: the largest unit that fits, and at most two decimals. */
export function formatSize(bytes: number): string {
  let amount = bytes;
  let steps = 0;
  for (; amount >= 1024 && steps < SIZE_UNITS.length - 1; steps++) amount /= 1024;
  return `${Number(amount.toFixed(2))}${SIZE_UNITS[steps]}`;
}
