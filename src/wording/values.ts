import { formatDuration, formatSize } from "../model/base/quantities.ts";
import type { Amounts } from "../model/base/resources.ts";
import { counted } from "../model/base/words.ts";
import type { Point } from "../model/job/sweep.ts";
import type { ServiceAuth } from "../model/service/spec.ts";
import type { JobView } from "../model/wire/views.ts";

/** Values as people read them. The command line and the web page both use these. */

/** `2027-01-05 09:00:00` on this machine's clock, which flags read back. */
export function localTime(iso: string | null | undefined): string | undefined {
  if (!iso) return undefined;
  const date = new Date(iso);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
}

/** To the second, or to the minute from an hour on. */
export function roughDuration(ms: number): string {
  const stepMs = ms < 1_000 ? 1 : ms < 10_000 ? 100 : ms < 3_600_000 ? 1_000 : 60_000;
  return formatDuration(Math.round(ms / stepMs) * stepMs);
}

/** How long it ran, or has been running. */
export function runTime({ startedAt, endedAt }: Pick<JobView, "startedAt" | "endedAt">): string | undefined {
  return startedAt ? roughDuration((endedAt ? Date.parse(endedAt) : Date.now()) - Date.parse(startedAt)) : undefined;
}

export function amount(name: string, value: number): string {
  return name === "memory" && value > 0 ? formatSize(value) : String(value);
}

/** `4 CPUs, 8GiB memory, licence=2`, leaving out zeros. */
export function describeAmounts(amounts: Amounts): string {
  const describe = ([name, value]: [string, number]): string => {
    if (name === "cpus") return counted(value, "CPU");
    if (name === "gpus") return counted(value, "GPU");
    return name === "memory" ? `${formatSize(value)} memory` : `${name}=${value}`;
  };
  return Object.entries(amounts)
    .filter(([, value]) => value > 0)
    .map(describe)
    .join(", ");
}

export function pairs(record: Record<string, string | number> | undefined): string {
  return Object.entries(record ?? {})
    .map(([key, value]) => `${key}=${value}`)
    .join(",");
}

/** The parts that are there. */
export const joined = (parts: (string | false | 0 | null | undefined)[], separator = ", "): string =>
  parts.filter(Boolean).join(separator);

/** The first few of a list that may be long. */
export function firstFew(names: readonly (string | number)[], most = 5, separator = ","): string {
  return names.slice(0, most).join(separator) + (names.length > most ? ` and ${names.length - most} more` : "");
}

export function shorten(text: string | null | undefined, length: number): string | undefined {
  if (!text) return undefined;
  const characters = [...text];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : text;
}

/** What tells a task of a sweep from the others. */
export function describePoint({ item, parameters = {} }: Point): string {
  return [...(item === null ? [] : [item]), ...Object.entries(parameters).map((pair) => pair.join("="))].join(" ");
}

/** As it would be typed in a shell. */
export function commandLine(command: readonly string[]): string {
  return command
    .map((word) => (/^[\w@%+=:,./{}-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(" ");
}

export function describeTokenNeeded(auth: ServiceAuth): string {
  if (!auth) return "no token";
  return `${auth === "users" ? "any user's" : "its owner's"} token, or its own`;
}
