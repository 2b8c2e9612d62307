import { LIMITS, WARNING_SIGNALS } from "../../model/base/limits.ts";
import { type IndexRange, parseRanges } from "../../model/base/ranges.ts";
import { fail } from "../../model/base/refusal.ts";
import { TimeZone } from "../../model/base/time-zone.ts";
import { parseTime } from "../../model/base/times.ts";
import { INDEX_DIGITS } from "../../model/job/slurm-names.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import type { Span } from "../batch/layout.ts";
import { parseCount } from "../batch/values.ts";

/** Slurm's own units. */

export const MEGABYTE = 2 ** 20;
const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;
const LONGEST_WARNING_SECONDS = 3_600;

const SECONDS_IN: Record<string, number> = { second: 1, minute: 60, hour: 3_600, day: 86_400, week: 604_800 };
const NAMED_HOURS: Record<string, string> = { midnight: "0", elevenses: "11", noon: "12", fika: "15", teatime: "16" };

/** Those of Linux on x86 and Arm. */
const SIGNAL_NUMBERS = { HUP: 1, INT: 2, QUIT: 3, USR1: 10, USR2: 12, ALRM: 14, TERM: 15, CONT: 18, URG: 23, XCPU: 24 };

/** Rounded up to whole minutes. Undefined for no limit. */
export function parseTimeLimit(text: string): number | undefined {
  if (/^(-1|infinite|unlimited)$/i.test(text)) return undefined;
  const [, days, clock] = /^(?:(\d+)-)?(\d+(?::\d+){0,2})?$/.exec(text) ?? [];
  if (days === undefined && clock === undefined) {
    fail(`${JSON.stringify(text)} is not a time limit; write minutes, H:MM:SS or D-H:MM`);
  }
  const parts = (clock ?? "0").split(":").map(Number);
  const [hours = 0, minutes = 0, seconds = 0] = days !== undefined || parts.length === 3 ? parts : [0, ...parts];
  const limitMs = ((Number(days ?? 0) * 24 + hours) * 60 + minutes + Math.ceil(seconds / 60)) * MINUTE_MS;
  return limitMs > LIMITS.durationMs ? fail(`${text} is more than 100 years`) : limitMs || undefined;
}

/** In whole megabytes, rounded up. */
export function parseMegabytes(text: string): number {
  const [, digits, unit = "m"] =
    /^(\d+)(?:([kmgt])b?)?$/i.exec(text) ?? fail(`${JSON.stringify(text)} is not a size; write megabytes, or like 4G`);
  const megabytes = Math.ceil(Number(digits) * 1024 ** ("kmgt".indexOf(unit.toLowerCase()) - 1));
  return megabytes > 2 ** 30 ? fail(`${text} is more than any node has`) : megabytes;
}

export function parseArray(text: string): { ranges: IndexRange[]; maxParallel: number | undefined } {
  const [, indices = "", limit = "0"] = /^(.*?)(?:%(\d{1,9}))?$/s.exec(text) ?? [];
  const ranges = parseRanges(indices.replace(/^\[(.*)\]$/, "$1").replace(/,$/, "") || "0");
  if ((ranges.at(-1)?.[1] ?? 0) >= 10 ** INDEX_DIGITS) fail(`an index has at most ${INDEX_DIGITS} digits`);
  return { ranges, maxParallel: Number(limit) || undefined };
}

export function parseNodes(text: string): Span {
  const [, least = "", most = least] = /^([^-]*)(?:-(.*))?$/s.exec(text) ?? [];
  const [min, max] = [parseCount(least), parseCount(most)];
  return min > max ? fail(`the range ${text} runs backwards`) : { min, max };
}

/** `2`, `a100:2` or `a100`. */
export function parseDevices(text: string): { count: number; model: string | undefined } {
  const [, model, count = "1"] =
    /^(?:(?!\d+$)([\w.-]+)(?::|$))?(\d+)?$/.exec(text) ?? fail(`${JSON.stringify(text)} is not like 2 or a100:2`);
  return { count: parseCount(count, 0), model };
}

/** `B:USR1@90`. One that would come before the job's start comes halfway to its limit. */
export function parseSignalOption(
  text: string,
  limitMs = Number.POSITIVE_INFINITY,
): { warning: NonNullable<JobSpec["warning"]>; toScript: boolean } {
  const [, flags = "", name = "", seconds = "60"] =
    /^(?:([RB]{1,2}):)?(?:SIG)?(\w+)(?:@(\d+))?$/i.exec(text) ?? fail(`${JSON.stringify(text)} is not like B:USR1@90`);
  const byNumber = Object.entries(SIGNAL_NUMBERS).find(([, number]) => String(number) === name)?.[0];
  const signal = WARNING_SIGNALS.find((known) => known === `SIG${byNumber ?? name.toUpperCase()}`);
  if (!signal) fail(`not supported: the signal ${name}; choose from ${Object.keys(SIGNAL_NUMBERS).join(", ")}`);
  if (Number(seconds) > LONGEST_WARNING_SECONDS)
    fail(`a signal comes at most ${LONGEST_WARNING_SECONDS} seconds ahead`);
  const leadMs = Number(seconds) * 1000;
  return { warning: { signal, leadMs: leadMs < limitMs ? leadMs : limitMs / 2 }, toScript: /b/i.test(flags) };
}

/** A time of day alone is its next occurrence, or with `past` today's. */
export function parseInstant(text: string, nowMs: number, timeZone?: string, { past = false } = {}): number {
  const lower = text.toLowerCase();
  const [isRelative, count = 0, unit = "second"] =
    /^now(?:([+-]\d{1,9})(?:(second|minute|hour|day|week)s?)?)?$/.exec(lower) ?? [];
  if (isRelative) return nowMs + Number(count) * (SECONDS_IN[unit] as number) * 1000;
  if (/^\d{4}-/.test(text)) return parseTime(text, nowMs, timeZone);

  const zone = new TimeZone(timeZone);
  const midnightMs = Math.floor((nowMs + zone.offsetMs(nowMs)) / DAY_MS) * DAY_MS;
  if (lower === "today" || lower === "tomorrow")
    return zone.firstReaching(midnightMs + (lower === "today" ? 0 : DAY_MS));
  const [, hour, minute = 0, second = 0, half] =
    /^([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))? ?([ap]m)?$/.exec(
      lower.replace(/^[a-z]+$/, (name) => `${NAMED_HOURS[name]}:00`),
    ) ?? fail(`${JSON.stringify(text)} is not a time; write it like 2027-01-05T09:00, 16:30, noon or now+2hours`);
  const hours = half ? (Number(hour) % 12) + (half === "pm" ? 12 : 0) : Number(hour);
  const wallMs = midnightMs + ((hours * 60 + Number(minute)) * 60 + Number(second)) * 1000;
  return past || zone.firstReaching(wallMs) >= nowMs ? zone.firstReaching(wallMs) : zone.firstReaching(wallMs + DAY_MS);
}

type Awaited = Pick<JobSpec, "after" | "afterAny" | "afterFailure">;

const DEPENDENCIES = new Map<string, keyof Awaited>([
  ["afterok", "after"],
  ["afterany", "afterAny"],
  ["afternotok", "afterFailure"],
]);

function parseAwaited(id: string): number {
  if (/^\d+_\d+$/.test(id)) fail(`not supported: waiting for one task of an array, ${id}`);
  const [, job] = /^([1-9]\d{0,14})(?:_\*)?$/.exec(id) ?? fail(`${JSON.stringify(id)} is not a job's id`);
  return Number(job);
}

export function parseDependencies(text: string): Awaited & { singleton?: true } {
  const found: ReturnType<typeof parseDependencies> = {};
  if (text.includes("?")) fail("not supported: waiting for any one of several jobs, with ?");
  for (const clause of text.split(",").filter(Boolean)) {
    const [kind = "", ...ids] = (/^\d/.test(clause) ? `afterany:${clause}` : clause).split(":");
    if (kind === "singleton") {
      found.singleton = true;
      continue;
    }
    const field =
      DEPENDENCIES.get(kind) ?? fail(`not supported: ${kind}; use ${[...DEPENDENCIES.keys()].join(", ")} or singleton`);
    if (ids.length === 0) fail(`${kind} needs a job's id, as in ${kind}:12`);
    found[field] = [...(found[field] ?? []), ...ids.map(parseAwaited)];
  }
  return found;
}

/** The variables that `--export` passes on, out of `env`. */
export function parseExport(text: string, env: Readonly<Record<string, string>>): Record<string, string> {
  const entries = (text.match(/(?:"[^"]*"|'[^']*'|[^,])+/g) ?? []).flatMap((item): [string, string][] => {
    if (/^all$/i.test(item)) return [];
    const [, name = "", value] = /^([^=]+)(?:=(.*))?$/s.exec(item) ?? fail(`${JSON.stringify(item)} has no name`);
    if (value !== undefined) return [[name, value.replace(/^(["'])(.*)\1$/s, "$2")]];
    return Object.hasOwn(env, name) ? [[name, env[name] as string]] : [];
  });
  return { ...(/(^|,)all(,|$)/i.test(text) && env), ...Object.fromEntries(entries) };
}
