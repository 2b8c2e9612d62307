import { Cron } from "croner";
import { burn } from "../base/fuel.ts";
import { LIMITS } from "../base/limits.ts";
import { parseDuration } from "../base/quantities.ts";
import { InputError } from "../base/refusal.ts";
import { TimeZone } from "../base/time-zone.ts";
import type { Repeat } from "../reservation/spec.ts";
import type { ScheduleSpec } from "./spec.ts";

/** A search that finds nothing has looked centuries ahead. */
const PRICES = { search: 4_000, vainSearch: 200_000 };

/** Matches readings of a clock that never changes, so that the rules for clock changes are ours alone. */
function wallClockCron(pattern: string): Cron {
  const advice = 'write minute, hour, day of month, month and weekday, like "0 9 * * tue"';
  const problem = `${JSON.stringify(pattern)} is not a cron schedule`;
  // Croner would take text with a colon for a date, and a sixth field for seconds.
  if (!/^(?:@[a-z]+|[^\s:]+(?:\s+[^\s:]+){4})$/i.test(pattern.trim())) throw new InputError(`${problem}; ${advice}`);
  try {
    return new Cron(pattern.trim(), { utcOffset: 0 });
  } catch (error) {
    const reason = (error as Error).message.replace(/^CronPattern: |\.$/g, "");
    throw new InputError(`${problem} (${reason}); ${advice}`);
  }
}

/** A local time that the clocks repeat counts the first time only, and one that they skip counts as the gap ends. */
function firstMatch(cron: Cron, zone: TimeZone, afterMs: number): number | null {
  burn(PRICES.search);
  let wall = cron.nextRun(new Date(afterMs + zone.offsetMs(afterMs)));
  for (; wall; wall = cron.nextRun(wall)) {
    const atMs = zone.firstReaching(wall.getTime());
    if (atMs > afterMs) return atMs;
  }
  burn(PRICES.vainSearch);
  return null;
}

/** The instants from `fromMs` to `repeat.until`, both included, at which the schedule matches. */
export function matches(repeat: Repeat, fromMs: number): number[] {
  const cron = wallClockCron(repeat.cron);
  const zone = new TimeZone(repeat.timeZone);
  const untilMs = Date.parse(repeat.until);
  const found: number[] = [];
  for (
    let atMs = firstMatch(cron, zone, fromMs - 1);
    atMs !== null && atMs <= untilMs;
    atMs = firstMatch(cron, zone, atMs)
  ) {
    if (found.push(atMs) > LIMITS.occurrencesPerReservation) {
      throw new InputError(
        `${JSON.stringify(repeat.cron)} matches more than ${LIMITS.occurrencesPerReservation} times ` +
          `before ${repeat.until}; repeat less often, or end sooner`,
      );
    }
  }
  return found;
}

/** The same, where a schedule that never matches is a mistake. */
export function occurrences(repeat: Repeat, fromMs: number): number[] {
  const found = matches(repeat, fromMs);
  if (found.length > 0) return found;
  const span = `between ${new Date(fromMs).toISOString()} and ${repeat.until}`;
  throw new InputError(`${JSON.stringify(repeat.cron)} never matches ${span}; check the schedule, or end later`);
}

/** `@every` counts from 1970, so that neither a restart nor applying the schedule again moves it. */
function nextMultiple(interval: string, afterMs: number): number {
  const everyMs = parseDuration(interval);
  if (everyMs < 1000) throw new InputError(`@every ${interval} is too often; the least is 1s`);
  return (Math.floor(afterMs / everyMs) + 1) * everyMs;
}

/** The first instant after this one at which any of a schedule's patterns matches. */
export function nextOccurrence({ cron, timeZone = "UTC" }: ScheduleSpec, afterMs: number): number | null {
  const zone = new TimeZone(timeZone);
  const instants = cron.flatMap((pattern) => {
    const [, interval] = /^\s*@every\s+(.*\S)/.exec(pattern) ?? [];
    return (interval ? nextMultiple(interval, afterMs) : firstMatch(wallClockCron(pattern), zone, afterMs)) ?? [];
  });
  return instants.length > 0 ? Math.min(...instants) : null;
}

/** The last occurrence up to `nowMs`, given one that is no later. It halves the span, as an outage may be long. */
export function latestOccurrence(schedule: ScheduleSpec, knownMs: number, nowMs: number): number {
  let [latestMs, noneAfterMs] = [knownMs, nowMs];
  for (let afterMs = knownMs; latestMs < noneAfterMs; afterMs = Math.floor((latestMs + noneAfterMs) / 2)) {
    const nextMs = nextOccurrence(schedule, afterMs);
    if (nextMs !== null && nextMs <= nowMs) latestMs = nextMs;
    else noneAfterMs = afterMs;
  }
  return latestMs;
}
