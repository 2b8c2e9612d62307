import { nextOccurrence } from "../../model/schedule/occurrences.ts";
import { type ScheduleSpec, scheduleSchema } from "../../model/schedule/spec.ts";
import { checkScheduleConditions } from "../../model/submission/workflow-checks.ts";
import type { Field } from "../syntax/field.ts";
import { readFields, type Table, validate } from "../syntax/table.ts";
import { seconds } from "./values.ts";

const patterns = (field: Field): string[] => field.items().map((pattern) => pattern.text().trim());

const SCHEDULE_FIELDS: Table<ScheduleSpec> = {
  cron: (field) => ({ cron: patterns(field) }),
  time_zone: (field) => ({ timeZone: field.text().trim() }),
  overlap: (field) => ({ overlap: field.choice(["allow", "skip", "replace"]) }),
  catch_up: (field) => {
    const wanted = field.asBoolean();
    return wanted ? {} : { catchUpMs: wanted === false ? 0 : field.parse(seconds) };
  },
};

export function checkSchedule(draft: Partial<ScheduleSpec>, whole: Field): ScheduleSpec {
  const schedule = validate(scheduleSchema, draft, whole);
  whole.withLocation(() => nextOccurrence(schedule, 0));
  whole.withLocation(() => checkScheduleConditions(schedule));
  return schedule;
}

/** A pattern, a list of them, or a mapping. dstack's is the mapping with `cron` alone. */
export function readSchedule(field: Field): ScheduleSpec {
  if (field.kind !== "map") return checkSchedule({ cron: patterns(field) }, field);
  const draft = readFields(field, SCHEDULE_FIELDS);
  field.required("cron");
  return checkSchedule(draft, field);
}
