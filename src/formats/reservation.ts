import { parseDuration, parseSize } from "../model/base/quantities.ts";
import { TimeZone } from "../model/base/time-zone.ts";
import { parseTime } from "../model/base/times.ts";
import { type Repeat, type ReservationSpec, reservationSpecSchema } from "../model/reservation/spec.ts";
import { occurrences } from "../model/schedule/occurrences.ts";
import type { ReadContext } from "./syntax/context.ts";
import type { Field } from "./syntax/field.ts";
import { include, originOf, readFields, type Table, validate } from "./syntax/table.ts";

/** Times stay as they are until the time zone is known. */
type Draft = ReservationSpec & { from: Field; end: Field; cron: Field; until: Field; timeZone: string };

const REPEAT_FIELDS: Table<Draft> = {
  until: (field) => ({ until: field }),
  time_zone: (field) => ({ timeZone: field.parse((name) => new TimeZone(name).name) }),
};

const FIELDS: Table<Draft> = {
  type: () => ({}),
  name: (field) => ({ name: field.text() }),
  start: (field) => ({ from: field }),
  duration: (field) => ({ durationMs: field.parse(parseDuration) }),
  end: (field) => ({ end: field }),
  nodes: (field) => ({ nodes: field.integer() }),
  hosts: (field) => ({ hosts: field.names() }),
  all_nodes: (field) => ({ allNodes: field.boolean() || undefined }),
  cpus: (field) => ({ cpus: field.number() }),
  gpus: (field) => ({ gpus: field.integer() }),
  memory: (field) => ({ memory: field.parse(parseSize) }),
  on: (field) => ({ on: field.record((value) => value.text()) }),
  users: (field) => ({ users: field.names() }),
  groups: (field) => ({ groups: field.names() }),
  maintenance: (field) => ({ maintenance: field.boolean() }),
  repeat: (field) =>
    field.kind === "map" ? readFields(field, { cron: (cron) => ({ cron }), ...REPEAT_FIELDS }) : { cron: field },
  ...REPEAT_FIELDS,
  remove_on_idle: (field) => ({ removeOnIdle: field.boolean() }),
  preempt: (field) => ({ preempt: field.boolean() }),
};

function checkTarget(spec: Partial<ReservationSpec>, whole: Field): void {
  const [first, second] = (["nodes", "hosts", "allNodes", "cpus"] as const)
    .filter((key) => spec[key] !== undefined)
    .map((key) => originOf(spec, [key], whole));
  if (!first) whole.fail("say what to reserve with one of nodes, hosts, all_nodes and cpus");
  second?.fail(`${first.name} on line ${first.line} already says what to reserve; keep one`);
  for (const key of ["gpus", "memory"] as const) {
    if (spec[key] === undefined || spec.cpus !== undefined) continue;
    originOf(spec, [key], whole).fail(`goes with cpus; ${first.name} reserves whole nodes`);
  }
}

/** Reads `type: reservation`, whose fields are the flags of `berth reserve`. */
export function readReservation(whole: Field, context: ReadContext): ReservationSpec {
  const { from, end, cron, until, timeZone = context.timeZone, ...spec } = readFields(whole, FIELDS);
  const instantOf = (field: Field): number => field.parse((text) => parseTime(text, context.nowMs, timeZone));
  if (spec.name === undefined) whole.fail("a reservation needs a name");
  if (!from) return whole.fail("a reservation needs a start: a time, now or earliest");

  const word = /^(now|earliest)$/.exec(from.text().trim().toLowerCase())?.[0];
  const startMs = word ? context.nowMs : instantOf(from);
  include<Draft>(spec, { start: word ?? new Date(startMs).toISOString() }, from);
  if (end) {
    if (word === "earliest") end.fail("needs a fixed start; with earliest, give a duration");
    if (instantOf(end) <= startMs) end.fail("must come after the start");
    include<Draft>(spec, { durationMs: instantOf(end) - startMs }, end);
  }
  if (spec.durationMs === undefined) return whole.fail("a reservation needs a duration, or an end");
  if (spec.durationMs < 1000) originOf(spec, ["durationMs"], whole).fail("a reservation lasts at least 1s");
  checkTarget(spec, whole);

  if (cron) {
    if (!until) return cron.fail("needs until, the time after which no window opens");
    const repeat: Repeat = { cron: cron.text(), timeZone, until: new Date(instantOf(until)).toISOString() };
    cron.withLocation(() => occurrences(repeat, startMs));
    include<Draft>(spec, { repeat }, cron);
  } else until?.fail("goes with a cron schedule under repeat; a single window has a duration or an end");
  return validate(reservationSpecSchema, spec, whole);
}
