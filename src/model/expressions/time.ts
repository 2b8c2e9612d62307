import { fail } from "../base/refusal.ts";
import { spend } from "./budget.ts";

/** Times and durations as Go reads and writes them. Times are always in UTC. */

const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 36e5 };
const LONGEST_MS = 2 ** 63 / 1e6;

export class Duration {
  constructor(readonly ms: number) {}

  toString(): string {
    const [sign, ms] = [this.ms < 0 ? "-" : "", Math.abs(this.ms)];
    if (ms > 0 && ms < 1000) return `${sign}${ms}ms`;
    const hours = ms >= 36e5 ? `${Math.floor(ms / 36e5)}h` : "";
    const minutes = ms >= 6e4 ? `${Math.floor(ms / 6e4) % 60}m` : "";
    return `${sign}${hours}${minutes}${(ms % 6e4) / 1000}s`;
  }
}

/** Whole milliseconds. A whole number alone is seconds. */
export function parseGoDuration(text: string): number {
  spend(20);
  const refuse = (): never => fail(`"${text.slice(0, 100)}" is not a duration such as 90, 250ms or 1h30m`);
  const [, sign, body = ""] = /^([+-]?)(.{1,100})$/.exec(text.trim()) ?? refuse();
  const terms = /^\d+$/.test(body) ? `${body}s` : body;
  let ms = 0;
  const rest = terms.replace(/(\d+(?:\.\d*)?|\.\d+)([nuµμm]?s|m|h)/gy, (_, amount: string, unit: string) => {
    ms += Number(amount) * (UNIT_MS[unit] as number);
    return "";
  });
  if (rest !== "" || ms > LONGEST_MS) refuse();
  return Math.round(sign === "-" ? -ms : ms) || 0;
}

export function timeAt(ms: number): Date {
  const time = new Date(ms);
  const year = time.getUTCFullYear();
  return year >= 0 && year <= 9999 ? time : fail("the time is out of range");
}

export function parseTime(text: string): Date {
  spend(20);
  const match = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d:\d\d(?:\.\d{1,9})?)(Z|[+-]\d\d:\d\d)?)?$/.exec(text);
  const ms = match ? Date.parse(`${match[1]}T${match[2] ?? "00:00:00"}${match[3] ?? "Z"}`) : Number.NaN;
  return Number.isNaN(ms) ? fail(`"${text.slice(0, 100)}" is not a time such as 2030-01-02T15:04:05Z`) : timeAt(ms);
}

export function rfc3339(time: Date): string {
  spend(20);
  return `${time.toISOString().slice(0, 19)}Z`;
}

const MONTHS = "January February March April May June July August September October November December".split(" ");
const DAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

export function dayOfYear(time: Date): number {
  return Math.floor((time.getTime() - Date.parse(`${rfc3339(time).slice(0, 4)}-01-01`)) / 864e5) + 1;
}

const LAYOUT_PART = /January|Jan|Monday|Mon|MST|2006|_2(?!006)|002|0[1-6]|15|[Z-]07(?::?00)?|[.,]0+(?!\d)|[1-5]|PM|pm/g;

/** A layout shows how it would write 2006-01-02 15:04:05, a Monday. */
export function formatTime(time: Date, layout: string): string {
  spend(500 + layout.length);
  const [year = "", month = "", day = "", hour = "", minute = "", second = "", ms = ""] = time
    .toISOString()
    .split(/\D/);
  const [monthName = "", dayName = ""] = [MONTHS[time.getUTCMonth()], DAYS[time.getUTCDay()]];
  const twelve = String(Number(hour) % 12 || 12).padStart(2, "0");
  const half = Number(hour) < 12 ? "AM" : "PM";
  const parts: Record<string, string> = {
    ...{ January: monthName, Jan: monthName.slice(0, 3), Monday: dayName, Mon: dayName.slice(0, 3), MST: "UTC" },
    ...{ 2006: year, "06": year.slice(2), "01": month, "02": day, _2: day.replace(/^0/, " ") },
    ...{ 15: hour, "03": twelve, "04": minute, "05": second, PM: half, pm: half.toLowerCase() },
    "002": String(dayOfYear(time)).padStart(3, "0"),
  };
  return layout.replace(LAYOUT_PART, (part) => {
    if (part.startsWith("Z")) return "Z";
    if (part.startsWith("-")) return part.replace("-07", "+00");
    if (/^[.,]/.test(part)) return `${part[0]}${ms}`.padEnd(part.length, "0").slice(0, part.length);
    return parts[part] ?? String(Number(parts[`0${part}`]));
  });
}

/** The letters of strftime, for `{{workflow.creationTimestamp.Y}}` and the like. */
const LAYOUTS = new Map(
  Object.entries({
    ...{ Y: "2006", y: "06", m: "01", B: "January", b: "Jan", d: "02", e: "_2", j: "002", A: "Monday", a: "Mon" },
    ...{ H: "15", I: "03", M: "04", S: "05", p: "PM", Z: "MST", z: "-0700" },
    ...{ F: "2006-01-02", D: "01/02/06", T: "15:04:05", R: "15:04", RFC3339: "2006-01-02T15:04:05Z07:00" },
  }),
);

export function partOfTime(time: Date, name: string): string | undefined {
  const layout = LAYOUTS.get(name);
  return name === "s" ? String(Math.floor(time.getTime() / 1000)) : layout && formatTime(time, layout);
}
