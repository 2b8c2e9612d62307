import { POLICY_OPTIONS, type PolicyOption, type PolicyOptions, type PolicyValue } from "../../model/job/policy.ts";
import { parseWarning } from "../../model/job/warning.ts";
import type { Field } from "../syntax/field.ts";
import type { Table } from "../syntax/table.ts";
import { seconds } from "./values.ts";

/** The documents that have a field: all, tasks and workflows, or tasks alone. */
type Reach = "all" | "batch" | "task";

/** A reader gives undefined for a value that asks for the default. */
const FIELDS: { [Name in PolicyOption]: [name: string, Reach, read: (field: Field) => PolicyValue<Name> | undefined] } =
  {
    timeLimitMs: [
      "max_duration",
      "task",
      (field) => (field.asBoolean() === undefined ? field.parse(seconds) : undefined),
    ],
    stopGraceMs: ["stop_duration", "all", readGrace],
    warning: ["signal", "task", (field) => field.parse((text) => parseWarning(text, seconds))],
    requeueOnTimeout: ["requeue_on_timeout", "task", (field) => field.boolean()],
    maxParallel: ["max_parallel", "task", (field) => field.integer()],
    maxFailures: ["max_failures", "task", (field) => field.integer()],
    retries: ["retries", "batch", (field) => field.integer()],
    atMostOnce: ["at_most_once", "batch", (field) => field.boolean()],
    preemptible: ["preemptible", "all", (field) => field.boolean()],
  };

function readGrace(field: Field): number | undefined {
  if (field.asBoolean() === false) field.fail("not supported: off, as a stop must end some time; give a duration");
  return field.asBoolean() ? undefined : field.parse(seconds);
}

export function policyReaders(reach: Reach): Table<PolicyOptions> {
  const table: Table<PolicyOptions> = {};
  for (const option of POLICY_OPTIONS) {
    const [name, own, read] = FIELDS[option];
    if (own !== reach) continue;
    table[name] = (field) => {
      const value = read(field);
      return value === undefined ? {} : { [option]: value };
    };
  }
  return table;
}
