import type { ScheduleSpec } from "../../src/model/schedule/spec.ts";

/** The checks' own calendar. It knows one zone in one year, and the patterns that the workload writes. */

export const ZONE = "Europe/Stockholm";

/** Its clocks go from 02:00 to 03:00 at the first instant, and from 03:00 to 02:00 at the second. */
export const CLOCK_CHANGES = { forwardMs: Date.UTC(2030, 2, 31, 1), backMs: Date.UTC(2030, 9, 27, 1) };

const MINUTE_MS = 60_000;

/** The readings, in minutes since 1970, that the clocks reach for the first time at this whole minute. */
function readingsReached(zone: string | undefined, atMs: number): number[] {
  const { forwardMs, backMs } = CLOCK_CHANGES;
  const minute = atMs / MINUTE_MS;
  if (zone !== ZONE) return [minute];
  if (atMs === forwardMs) return Array.from({ length: 61 }, (_, skipped) => minute + 60 + skipped);
  if (isRepeated(atMs)) return [];
  return [minute + (atMs > forwardMs && atMs < backMs ? 120 : 60)];
}

/** Whether the zone's clocks show what they showed an hour ago. */
export function isRepeated(atMs: number): boolean {
  return atMs >= CLOCK_CHANGES.backMs && atMs < CLOCK_CHANGES.backMs + 60 * MINUTE_MS;
}

function nextMatch(pattern: string, zone: string | undefined, afterMs: number, latestMs: number): number {
  const [minute = "", hour = ""] = pattern.split(" ");
  const stepMs = minute === "@every" ? Number.parseInt(hour, 10) * 1000 : MINUTE_MS;
  const allows = (field: string, value: number): boolean => field === "*" || Number(field) === value;
  const matches = (reading: number): boolean =>
    allows(minute, reading % 60) && allows(hour, Math.floor(reading / 60) % 24);
  let atMs = afterMs - (afterMs % stepMs) + stepMs;
  while (minute !== "@every" && atMs < latestMs && !readingsReached(zone, atMs).some(matches)) atMs += stepMs;
  return Math.min(atMs, latestMs);
}

export function occurrenceAfter({ cron, timeZone }: ScheduleSpec, afterMs: number): number {
  return cron.reduce((firstMs, pattern) => nextMatch(pattern, timeZone, afterMs, firstMs), Number.POSITIVE_INFINITY);
}
