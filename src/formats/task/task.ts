import { checkJobSpec } from "../../model/job-checks.ts";
import { type JobSpec, jobSpecSchema } from "../../model/job-spec.ts";
import { parseRanges } from "../../model/ranges.ts";
import { parseTime } from "../../model/times.ts";
import type { ReadContext } from "../context.ts";
import type { Field } from "../syntax/field.ts";
import { ignored, include, readFields, type Table, validate } from "../syntax/table.ts";
import { DEFAULT_SHELL, entrypointCommand, readArguments, readShell, shellCommand } from "./command.ts";
import { readEnv } from "./env.ts";
import { FOREIGN_FIELDS } from "./foreign.ts";
import { NEEDS_FIELDS, type NeedsDraft, withArchAsLabel } from "./resources.ts";
import { seconds } from "./values.ts";

type Group = NonNullable<JobSpec["groups"]>[number];

/** The fields that mean something only together with others stay as they are until all have been read. */
type GroupDraft = Group & NeedsDraft & { commands: Field };
type TaskDraft = JobSpec & GroupDraft & { entrypoint: Field; shell: string; groupList: Field; retry: Field };

/** dstack retries for a length of time, and Berth a number of times. */
const RETRIES_ON_ERROR = 3;
const RETRY_EVENTS = ["no-capacity", "interruption", "error"];

const GROUP_FIELDS: Table<GroupDraft> = {
  ...NEEDS_FIELDS,
  commands: (field) => ({ commands: field }),
  command: (field) => ({ command: readArguments(field) }),
  nodes: (field) => ({ nodes: field.integer() }),
};

const TASK_FIELDS: Table<TaskDraft> = {
  type: () => ({}),
  name: (field) => ({ name: field.text() }),
  ...GROUP_FIELDS,
  entrypoint: (field) => ({ entrypoint: field }),
  shell: (field) => ({ shell: readShell(field) }),
  working_dir: (field) => ({ cwd: field.text() }),
  output: (field) => ({ output: field.text() }),

  queue: (field) => ({ queue: field.text() }),
  app: (field) => ({ app: field.text() }),
  tags: (field) => ({ tags: field.record((tag) => tag.text()) }),
  priority: (field) => ({ priority: field.integer() }),
  reservation: (field) => ({ reservation: field.text() }),

  array: (field) => ({ array: readArray(field) }),
  items: (field) => ({ items: field.items().map((item) => item.text()) }),
  max_parallel: (field) => ({ maxParallel: field.integer() }),
  groups: (field) => ({ groupList: field }),
  stop_criteria: (field) => ({ stopWhen: field.choice(["all-done", "master-done"]) }),

  max_duration: (field) => (field.asBoolean() === undefined ? { timeLimitMs: field.parse(seconds) } : {}),
  stop_duration: (field) => {
    if (field.asBoolean() === false) field.fail("not supported: off, as a stop must end some time; give a duration");
    return field.asBoolean() ? {} : { stopGraceMs: field.parse(seconds) };
  },
  retries: (field) => ({ retries: field.integer() }),
  retry: (field) => ({ retry: field }),
  at_most_once: (field) => ({ atMostOnce: field.boolean() }),
  preemptible: (field) => ({ preemptible: field.boolean() }),
  after: (field) => ({ after: field.items().map((id) => id.integer()) }),
  after_any: (field) => ({ afterAny: field.items().map((id) => id.integer()) }),
  ...FOREIGN_FIELDS,
};

function readArray(field: Field): string {
  const ranges = field.names().join(",");
  field.blame(() => parseRanges(ranges));
  return ranges;
}

/** Waiting for capacity, and trying again after a node's loss, need no asking. That leaves failures. */
function retriesOnError(retry: Field): boolean {
  if (retry.kind !== "map") return retry.asBoolean() ?? retry.fail("must be true, false or a mapping; retries counts");
  const { events = RETRY_EVENTS } = readFields<{ events: string[] }>(retry, {
    on_events: (field) => ({ events: field.items().map((event) => event.choice(RETRY_EVENTS)) }),
    duration: (field) => {
      field.parse(seconds);
      return ignored("a task waits for capacity without end, and its retries are counted, not timed")(field);
    },
  });
  if (events.length === 0) retry.fail("on_events must not be empty");
  return events.includes("error");
}

function readGroups(list: Field, shell: string): Partial<Group>[] {
  const table = { ...GROUP_FIELDS, name: () => ({}), ports: FOREIGN_FIELDS.ports } as Table<GroupDraft>;
  const groups = list.items().map((field) => ({ field, draft: { nodes: 1, ...readFields(field, table) } }));
  const sizes = groups.map(({ draft }) => draft.nodes);
  return groups.map(({ field, draft: { commands, ...group } }) => {
    if (commands) include<GroupDraft>(group, { command: shellCommand(commands, shell, sizes) }, commands);
    return withArchAsLabel(group, field);
  });
}

/** Left to its program's name, every job with `commands` would be called bash. */
function nameAfterFile(fileName: string): string | undefined {
  return /([\w-]{1,100})(?:\.dstack)?\.(?:ya?ml|json)$/.exec(fileName.slice(-200))?.[1];
}

/** Reads `type: task`: dstack's task, with fields of Berth's own beside its fields. */
export function readTask(whole: Field, context: ReadContext): JobSpec {
  const draft = readFields<TaskDraft>(whole, {
    ...TASK_FIELDS,
    env: (field) => ({ env: readEnv(field, context) }),
    start: (field) => ({
      startAt: new Date(field.parse((text) => parseTime(text, context.nowMs, context.timeZone))).toISOString(),
    }),
  });
  const { commands, entrypoint, shell = DEFAULT_SHELL, groupList, retry, ...task } = draft;

  if (entrypoint) include<TaskDraft>(task, { command: entrypointCommand(entrypoint, commands) }, entrypoint);
  else if (commands) include<TaskDraft>(task, { command: shellCommand(commands, shell) }, commands);
  if (groupList) {
    for (const name of ["nodes", "commands", "entrypoint", "resources"]) {
      const beside = whole.child(name);
      if (beside && beside.kind !== "empty") beside.fail("cannot stand beside groups; give each group its own");
    }
    include<TaskDraft>(task, { groups: readGroups(groupList, shell) as Group[] }, groupList);
  } else if (!task.command) whole.fail("a task needs commands, a list of shell lines, or command, a list of arguments");

  if (retry && retriesOnError(retry) && task.retries === undefined) {
    retry.warn(`a failed task is tried ${RETRIES_ON_ERROR} more times; set retries for another number`);
    task.retries = RETRIES_ON_ERROR;
  }
  if (commands || groupList) task.name ??= nameAfterFile(context.fileName);
  const spec = validate(jobSpecSchema, { ...withArchAsLabel(task, whole), dialect: "dstack" }, whole);
  whole.blame(() => checkJobSpec(spec));
  return spec;
}
