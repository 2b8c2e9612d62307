import { type JobRecord, ofKind } from "../../model/records/job.ts";
import type { StepRecord } from "../../model/records/workflow.ts";
import type { ReservationRecord } from "../../model/reservation/record.ts";
import { nextOccurrence } from "../../model/schedule/occurrences.ts";
import type { Retime } from "./cuts.ts";

/** Records name their instants so. */
const INSTANT = /^(at|since)Ms$|(At|Since|By)Ms$/;

/** These come from the calendar and not from the server's clock: a job for the ninth of May is still for that day. */
const CALENDAR = new Set(["startAtMs", "nextAtMs", "scheduledAtMs", "termAtMs", "killAtMs"]);

export interface Mend {
  retime: Retime;
  /** The clock's time, and the time that the store had reached. */
  nowMs: number;
  storedMs: number;
}

function retimed<T>(record: T, { retime }: Mend): T {
  return JSON.parse(JSON.stringify(record), (name, value) =>
    typeof value === "number" && INSTANT.test(name) && !CALENDAR.has(name) ? retime(value) : value,
  );
}

/** A timer keeps its length, whether it was set before the jump or after. */
function timer(dueAtMs: number | null, setAtMs: number, { retime }: Mend): number | null {
  return dueAtMs === null ? null : retime(setAtMs) + dueAtMs - setAtMs;
}

function job(old: JobRecord, mend: Mend): JobRecord {
  const record = retimed(old, mend);
  const { definition } = record;
  const [workflow, schedule] = [ofKind(record, "workflow")?.workflow, ofKind(record, "schedule")?.schedule];
  // A job that the jump has started goes on. A workflow or a schedule may have made jobs without counting as started.
  const begun = old.startedAtMs !== null || workflow || schedule;
  if (begun && definition.startAtMs !== null && definition.startAtMs <= mend.storedMs)
    definition.startAtMs = mend.retime(definition.startAtMs);
  if (workflow && old.kind === "workflow")
    workflow.deadlineAtMs = timer(old.workflow.deadlineAtMs, old.startedAtMs ?? old.submittedAtMs, mend);
  if (schedule?.nextAtMs)
    schedule.nextAtMs = Math.min(schedule.nextAtMs, nextOccurrence(schedule.spec, mend.nowMs) ?? schedule.nextAtMs);
  return record;
}

function step(old: StepRecord, mend: Mend): StepRecord {
  return { ...retimed(old, mend), dueAtMs: timer(old.dueAtMs, old.sinceMs, mend) };
}

/** A window that was booked for "now" moves with its booking. Any other keeps its date, and may have to wait again. */
function reservation(old: ReservationRecord, mend: Mend): ReservationRecord {
  const record = retimed(old, mend);
  record.startsMs = old.startsMs.map((startMs) => (startMs === old.createdAtMs ? record.createdAtMs : startMs));
  if (record.state === "active" && (record.startsMs[0] as number) > mend.nowMs)
    Object.assign(record, { state: "waiting", used: false });
  return record;
}

/** The record of a row of that table, as it is after the mend. */
export function mendRecord(table: string, record: object, mend: Mend): object {
  if (table === "jobs") return job(record as JobRecord, mend);
  if (table === "steps") return step(record as StepRecord, mend);
  if (table === "reservations") return reservation(record as ReservationRecord, mend);
  const { reservation: carried } = record as { reservation?: unknown };
  return table === "events" && typeof carried === "object"
    ? { ...retimed(record, mend), reservation: reservation(carried as ReservationRecord, mend) }
    : retimed(record, mend);
}
