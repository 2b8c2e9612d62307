import { parseRanges } from "../../model/base/ranges.ts";
import { parsePortMapping } from "../../model/job/port-mapping.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { accepted, include, readFields, type Table } from "../syntax/table.ts";
import { shellCommand } from "./command.ts";
import {
  finishJob,
  type GroupFacts,
  type JobDraft,
  jobFields,
  nameAfterFile,
  shellOf,
  WORK_FIELDS,
  type WorkDraft,
} from "./job.ts";
import { policyReaders } from "./policy.ts";
import { withArchAsLabel } from "./resources.ts";
import { readSchedule } from "./schedule.ts";
import { seconds } from "./values.ts";

type Group = NonNullable<JobSpec["groups"]>[number];
type GroupDraft = WorkDraft & Pick<JobSpec, "ports"> & { nodes: number };
type TaskDraft = JobDraft & { groupList: Field; retry: Field };

/** dstack retries for a length of time, and Berth a number of times. */
const RETRIES_ON_ERROR = 3;
const RETRY_EVENTS = ["no-capacity", "interruption", "error"];

const GROUP_FIELDS: Table<GroupDraft> = {
  name: () => ({}),
  ...WORK_FIELDS,
  nodes: (field) => ({ nodes: field.integer() }),
  ports: readPorts,
};

/** A workflow has these too. */
export const BATCH_FIELDS: Table<JobDraft> = {
  ...policyReaders("batch"),
  schedule: (field) => ({ schedule: readSchedule(field) }),
  download: (field) => ({ downloads: field.items().map((path) => ({ path: path.text() })) }),
  verify: (field) => ({ verify: field.integer() }),
  verify_share: (field) => ({ verifyShare: field.number() }),
};

const TASK_FIELDS: Table<TaskDraft> = {
  ...BATCH_FIELDS,
  array: (field) => ({ array: readArray(field) }),
  items: (field) => ({ items: field.items().map((item) => item.text()) }),
  each: (field) => ({ each: field.record(readValues) }),
  ...policyReaders("task"),
  nodes: (field) => ({ nodes: field.integer() }),
  groups: (field) => ({ groupList: field }),
  stop_criteria: (field) => ({ stopWhen: field.choice(["all-done", "master-done"]) }),
  startup_order: (field) => {
    if (field.choice(["any", "master-first", "workers-first"]) !== "any")
      field.warn("ignored: all nodes start together");
  },
  ports: readPorts,

  retry: (field) => ({ retry: field }),
};

function readPorts(field: Field): Pick<JobSpec, "ports"> {
  return { ports: field.items().map((item) => item.withLocation(() => parsePortMapping(item.text()))) };
}

function readValues(field: Field): string[] {
  const values = field.items().map((value) => value.text());
  return values.length > 0 ? values : field.fail("has no values, so there is nothing to run");
}

function readArray(field: Field): string {
  const ranges = field.names().join(",");
  field.withLocation(() => parseRanges(ranges));
  return ranges;
}

/** Waiting for capacity, and trying again after a node's loss, need no asking. That leaves failures. */
function retriesOnError(retry: Field): boolean {
  if (retry.kind !== "map") return retry.asBoolean() ?? retry.fail("must be true, false or a mapping; retries counts");
  const { events = RETRY_EVENTS } = readFields<{ events: string[] }>(retry, {
    on_events: (field) => ({ events: field.items().map((event) => event.choice(RETRY_EVENTS)) }),
    duration: (field) => {
      field.parse(seconds);
      field.warn("ignored: a task waits for capacity without end, and its retries are counted, not timed");
    },
  });
  if (events.length === 0) retry.fail("on_events must not be empty");
  return events.includes("error");
}

/** Adds the groups to the task. */
function readGroups(list: Field, task: Partial<JobDraft>, whole: Field, shell: string): GroupFacts {
  for (const name of ["nodes", "commands", "entrypoint", "resources"]) {
    whole.given(name)?.fail("cannot stand beside groups; give each group its own");
  }
  const drafts = list.items().map((field) => ({ field, draft: { nodes: 1, ...readFields(field, GROUP_FIELDS) } }));
  const sizes = drafts.map(({ draft }) => draft.nodes);
  const groups = drafts.map(({ field, draft: { commands, shm, ports: _, ...group } }): Group => {
    if (commands) include<Group>(group, { command: shellCommand(commands, shell, sizes) }, commands);
    return withArchAsLabel(group, field);
  });
  include<JobDraft>(task, { groups }, list);
  const ports = drafts.flatMap(({ draft }, at) => {
    const firstRank = sizes.slice(0, at).reduce((total, size) => total + size, 0);
    return (draft.ports ?? []).map((mapping) => ({ ...mapping, task: firstRank }));
  });
  if (ports.length > 0) task.ports = [...(task.ports ?? []), ...ports];
  return {
    shm: drafts.flatMap(({ draft }) => draft.shm ?? []),
    haveScripts: drafts.some(({ draft }) => draft.commands),
  };
}

/** Reads `type: task`: dstack's task, with fields of Berth's own beside its fields. The caller reads `others`. */
export function readTask(whole: Field, context: ReadContext, others: string[] = []): JobSpec {
  const table = { ...(others.length > 0 && accepted(others.join(" "))), ...jobFields(context), ...TASK_FIELDS };
  const { groupList, retry, ...task } = readFields<TaskDraft>(whole, table);
  const groups = groupList && readGroups(groupList, task, whole, shellOf(task, context));
  if (retry && retriesOnError(retry) && task.retries === undefined) {
    retry.warn(`a failed task is tried ${RETRIES_ON_ERROR} more times; set retries for another number`);
    task.retries = RETRIES_ON_ERROR;
  }
  // Left to its program's name, every job with `commands` would be called bash.
  if (task.commands || groups || task.schedule) task.name ??= nameAfterFile(context);
  return finishJob(task, whole, context, groups);
}
