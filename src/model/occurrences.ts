import { Cron } from "croner";
import { LIMITS } from "./limits.ts";
import { InputError } from "./refusal.ts";
import type { Repeat } from "./reservation-spec.ts";
import { TimeZone } from "./time-zone.ts";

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

/**
 * The instants from `fromMs` to `repeat.until`, both included, at which the schedule matches.
 * A local time that the clocks repeat counts the first time only, and one that they skip counts as the gap ends.
 */
export function matches(repeat: Repeat, fromMs: number): number[] {
  const cron = wallClockCron(repeat.cron);
  const zone = new TimeZone(repeat.timeZone);
  const untilMs = Date.parse(repeat.until);
  const found: number[] = [];
  // The reading just before fromMs, so that times skipped by a gap that ends at fromMs are still ahead.
  let wall = cron.nextRun(new Date(fromMs - 1 + zone.offsetMs(fromMs - 1)));
  for (; wall; wall = cron.nextRun(wall)) {
    const atMs = zone.firstReaching(wall.getTime());
    if (!(atMs <= untilMs)) break;
    if (atMs < fromMs || atMs === found.at(-1)) continue;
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
