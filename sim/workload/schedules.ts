import type { ScheduleSpec } from "../../src/model/schedule/spec.ts";
import { ZONE } from "../engine/calendar.ts";
import type { Random } from "../engine/random.ts";

/** Runs begin just before the clocks change, so these fall due in them, or would if a change were handled wrongly. */
const PATTERNS = ["30 2 * * *", "0 2 * * *", "0 * * * *", "* * * * *"];

export function randomSchedule(random: Random): ScheduleSpec {
  const [interval, pattern] = [`@every ${random.int(1, 3)}s`, random.pick(PATTERNS) as string];
  return {
    cron: random.oneOf([interval], [interval], [pattern], [interval, pattern]),
    timeZone: random.maybe(0.8, ZONE),
    overlap: random.oneOf<ScheduleSpec["overlap"]>(undefined, "skip", "allow", "replace"),
    catchUpMs: random.maybe(0.4, 0),
  };
}
