import { parseDuration } from "./quantities.ts";
import { InputError } from "./refusal.ts";
import { TimeZone } from "./time-zone.ts";

const RELATIVE = /^(?:now ?)?([+-]) ?(.+)$/i;
const ABSOLUTE =
  /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(Z|UTC|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)?)?$/i;

function offsetMs(offset: string): number {
  const [, sign, hours = 0, minutes = 0] = /^([+-])(\d\d):?(\d\d)?$/.exec(offset) ?? [];
  return (sign === "-" ? -60_000 : 60_000) * (Number(hours) * 60 + Number(minutes));
}

function localInstant(text: string, wallMs: number, zone: TimeZone): number {
  const [first, second] = zone.instantsOf(wallMs);
  if (first === undefined) {
    throw new InputError(`${text} does not exist in ${zone.name}, where the clocks skip it; choose another time`);
  }
  if (second !== undefined) {
    const choices = [first, second].map((atMs) => new Date(atMs).toISOString()).join(" or ");
    throw new InputError(`${text} happens twice in ${zone.name}, where the clocks go back; write ${choices}`);
  }
  return first;
}

/**
 * Reads ISO 8601, `2027-01-05 09:00`, `now`, `+2m` or `-1d` into milliseconds since the epoch. A time without an
 * offset is local to `timeZone`, by default this machine's. A date alone is the start of that day.
 */
export function parseTime(text: string, nowMs: number, timeZone?: string): number {
  const trimmed = text.trim();
  if (trimmed.toLowerCase() === "now") return nowMs;
  const [, sign, distance] = RELATIVE.exec(trimmed) ?? [];
  if (distance) return sign === "-" ? nowMs - parseDuration(distance) : nowMs + parseDuration(distance);

  const [, date, hour, minute = "00", second = "00", fraction = "", offset] = ABSOLUTE.exec(trimmed) ?? [];
  if (!date) {
    const examples = '"2027-01-05 09:00", 2027-01-05T08:00:00Z, now or +2m';
    throw new InputError(`${JSON.stringify(trimmed)} is not a time; write it like ${examples}`);
  }
  const iso = `${date}T${(hour ?? "0").padStart(2, "0")}:${minute}:${second}.${fraction.padEnd(3, "0").slice(0, 3)}Z`;
  const wallMs = Date.parse(iso);
  // Date.parse rolls the 30th of February over into March.
  if (Number.isNaN(wallMs) || new Date(wallMs).toISOString() !== iso) {
    throw new InputError(`${trimmed} does not exist; check the date (year-month-day) and the time of day`);
  }
  if (offset) return wallMs - offsetMs(offset);
  const zone = new TimeZone(timeZone);
  return hour === undefined ? zone.firstReaching(wallMs) : localInstant(trimmed, wallMs, zone);
}
