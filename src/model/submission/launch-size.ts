import { A_PATH, type Bound, tooLong } from "../base/expansion.ts";
import { LIMITS } from "../base/limits.ts";
import { InputError } from "../base/refusal.ts";
import type { SecretText } from "../job/environment-spec.ts";
import { expandOutputPattern, expandPlaceholders, type Placeholders, placeholdersAt } from "../job/placeholders.ts";
import type { JobSpec, Payload } from "../job/spec.ts";
import { isSweep, largestPosition, longestValue, type Point, pointOf } from "../job/sweep.ts";
import { type Launch, placeholdersOf } from "../wire/launch.ts";

/** A short job can expand to far more than any process can take. These checks throw before that has been built. */

export const A_LAUNCH: Bound = { what: "the command and its variables", most: LIMITS.launchBytes };
export const A_VALUE: Bound = { what: "the variable for an item or a parameter", most: LIMITS.argumentBytes };

type Expandable = Partial<Pick<Payload, "env" | "output" | "downloads" | "secretEnv" | "container" | "batch">>;
type Secrets = Record<string, string | null>;

/** A LoadLeveler job's node writes a line for each of the job's tasks. */
const MOST_HOST_LINES = 1_000_000;

export function pointLength({ item, parameters }: Point): number {
  let length = 0;
  for (const value of [item ?? "", ...Object.values(parameters ?? {})]) {
    if (value.length > A_VALUE.most) throw tooLong(A_VALUE);
    length += value.length;
  }
  return length;
}

function secretLength(name: string, text: SecretText, secrets: Secrets): number {
  let length = 0;
  for (const piece of text) length += typeof piece === "string" ? piece.length : (secrets[piece.secret]?.length ?? 0);
  if (length > LIMITS.argumentBytes) throw tooLong({ what: `${name} with its secrets`, most: LIMITS.argumentBytes });
  return length;
}

function expandedLength(job: Expandable, command: string[], values: Placeholders | null, secrets: Secrets): number {
  const { env = {}, output, downloads = [], secretEnv, container, batch } = job;
  if (batch?.system === "loadleveler" && batch.tasksPerNode.reduce((sum, tasks) => sum + tasks, 0) > MOST_HOST_LINES)
    throw new InputError(`a LoadLeveler step may have at most ${MOST_HOST_LINES} tasks`);
  let length = 0;
  const add = (more: number): void => {
    length += more;
    if (length > A_LAUNCH.most) throw tooLong(A_LAUNCH);
  };
  if (values) add(pointLength(values));
  for (const word of command) add((values ? expandPlaceholders(word, values) : word).length);
  for (const name in env) add(name.length + (env[name] as string).length);
  for (const texts of [secretEnv, container?.registryAuth])
    for (const [name, text] of Object.entries(texts ?? {})) add(secretLength(name, text, secrets));
  if (!values) return length;
  for (const { path } of downloads) add(expandPlaceholders(path, values, A_PATH).length);
  if (output) expandOutputPattern(output, { job: 0, jobName: "", index: 0, node: "" }, values);
  return length;
}

/** The length of all that a node makes of one start. It throws an `InputError` if the task cannot be started. */
export function launchLength(launch: Launch): number {
  const { order, payload } = launch;
  return expandedLength(payload, payload.commands[order.part] ?? [], placeholdersOf(launch), order.secrets);
}

/** Tries the task with the longest values. Another may expand to more, or a secret may, and then fails by itself. */
export function checkLaunchSize(spec: JobSpec): void {
  if (spec.workflow) return;
  if (longestValue(spec) > A_VALUE.most) throw tooLong(A_VALUE);
  const expands = (isSweep(spec) || spec.array !== undefined) && !spec.batch;
  const position = expands ? largestPosition(spec) : 0;
  const values = expands ? { ...placeholdersAt(pointOf(spec, position), 0, position), env: spec.env } : null;
  const commands = new Set(spec.groups?.map(({ command }) => command ?? spec.command) ?? [spec.command]);
  for (const command of commands) expandedLength(spec, command ?? [], values, {});
}
