import { hostLikeName } from "../../model/base/names.ts";
import { parseTime } from "../../model/base/times.ts";
import { type JobSpec, jobSpecSchema } from "../../model/job/spec.ts";
import { checkWholeJob } from "../../model/submission/whole-job-check.ts";
import { cannotRun, type ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { each, ignored, include, type Reader, type Table, textFields, unsupported, validate } from "../syntax/table.ts";
import { entrypointCommand, readArguments, readShell, shellCommand } from "./command.ts";
import { ENVIRONMENT_FIELDS, type EnvironmentFields, readEnvironment } from "./environment.ts";
import { readEnv } from "./interpolation.ts";
import { policyReaders } from "./policy.ts";
import { NEEDS_FIELDS, type NeedsDraft, withArchAsLabel } from "./resources.ts";

/** What tasks and services have in common. */

export type WorkDraft = NeedsDraft & { command: string[]; commands: Field };

/** The fields that mean something only together with others stay as they are until all have been read. */
export type JobDraft = Omit<JobSpec, "python"> & WorkDraft & EnvironmentFields & { entrypoint: Field; shell: string };

/** What to run, and on what. A group has these too. */
export const WORK_FIELDS: Table<WorkDraft> = {
  ...NEEDS_FIELDS,
  commands: (field) => (field.items().length > 0 ? { commands: field } : {}),
  command: (field) => ({ command: readArguments(field) }),
};

export const cloudOnly = ignored("it chooses among a cloud's offers, which is up to a fleet's provider");

/** How dstack picks a cloud machine, for a fleet or for a job. */
export const OFFER_FIELDS = each(
  "backends regions availability_zones instance_types backend_options spot_policy max_price",
  cloudOnly,
);

/** For a field that keeps a job from running here, but leaves the rest of it worth explaining. */
export function unrunnable(reason: string, context: ReadContext): Reader {
  return (field) => {
    if (field.items().length > 0) cannotRun(field, context, `not supported: ${reason}`);
  };
}

/** The fields of dstack's tasks and services for which Berth has no counterpart. */
function unsupportedFields(context: ReadContext): Table<unknown> {
  return {
    repos: unrunnable("no repository is cloned; list its directory under files", context),
    instances: unsupported("choose nodes with fleets, or by their labels, as in on: {hostname: NAME}"),
    schedule: unsupported("a service runs until it is cancelled"),
    utilization_policy: unsupported("the use of GPUs is not watched; max_duration limits a task's time"),
    dstack: unsupported("a task gets no access to the server"),

    nvcc: ignored("the node's own CUDA toolkit is used"),
    single_branch: ignored("no repository is cloned"),
    ...each("home_dir setup", ignored("it does nothing in dstack either")),
    creation_policy: ignored("idle nodes are used first, and then any elastic fleet may grow; fleets says which"),
    idle_duration: ignored("the fleet's own idle_duration applies"),
    ...OFFER_FIELDS,
  };
}

export function jobFields(context: ReadContext): Table<JobDraft> {
  return {
    type: () => ({}),
    name: (field) => ({ name: field.text() }),
    ...WORK_FIELDS,
    entrypoint: (field) => ({ entrypoint: field }),
    shell: (field) => ({ shell: readShell(field) }),
    env: (field) => readEnv(field, context),
    ...ENVIRONMENT_FIELDS,
    output: (field) => ({ output: field.text() }),
    // They are no part of the job until they have been uploaded: see readLocalFiles.
    files: () => ({}),

    ...textFields("queue", "app"),
    tags: (field) => ({ tags: field.record((tag) => tag.text()) }),
    priority: (field) => ({ priority: field.integer() }),
    reservation: (field) => ({ reservation: field.text() }),
    ...policyReaders("all"),

    after: (field) => ({ after: field.items().map((id) => id.integer()) }),
    after_any: (field) => ({ afterAny: field.items().map((id) => id.integer()) }),
    start: (field) => ({
      startAt: new Date(field.parse((text) => parseTime(text, context.nowMs, context.timeZone))).toISOString(),
    }),
    ...unsupportedFields(context),
  };
}

/** `train` for `jobs/train.dstack.yml`. */
export function nameAfterFile({ fileName }: ReadContext): string | undefined {
  return /(\w[\w.-]{0,99}?)(?:\.dstack)?\.(?:ya?ml|json)$/.exec(fileName.slice(-200))?.[1];
}

/** A service or a fleet is updated by its name, so where dstack would make one up, it must be the same each time. */
export function stableName(whole: Field, type: string, context: ReadContext): string {
  const given = whole.given("name");
  if (given) return validate(hostLikeName, given.text().trim(), given);
  const words = nameAfterFile(context)?.toLowerCase().replace(/[._]/g, "-");
  const name = hostLikeName.safeParse(words).data ?? type;
  whole.warn(`this ${type} has no name, so it is called ${name}, and replaces any ${type} of that name`);
  return name;
}

/** Not every image has bash. */
export function shellOf({ shell, image }: Partial<JobDraft>, context: ReadContext): string {
  return shell ?? (image || context.image ? "/bin/sh" : "/bin/bash");
}

/** A gang's groups, where they bear on the job as a whole. */
export interface GroupFacts {
  shm: Field[];
  haveScripts: boolean;
}

/** Settles the command and its surroundings, and holds the result to the model's rules. */
export function finishJob(draft: Partial<JobDraft>, whole: Field, context: ReadContext, groups?: GroupFacts): JobSpec {
  const { commands, entrypoint, shell, shm, ...rest } = draft;
  const { image, docker, python, user, working_dir, privileged, volumes, registry_auth, ...job } = rest;
  const environment = readEnvironment(rest, shm ? [shm] : (groups?.shm ?? []), context);

  if (entrypoint) include<JobSpec>(job, { command: entrypointCommand(entrypoint, commands) }, entrypoint);
  else if (commands) include<JobSpec>(job, { command: shellCommand(commands, shellOf(draft, context)) }, commands);
  // Those are whole command lines, which the image's own entrypoint would take for its arguments.
  if (environment.container && (entrypoint || commands || groups?.haveScripts)) environment.container.entrypoint = [];
  if (!job.command && !job.groups && !environment.container) {
    image?.fail("its own command cannot run with --no-containers; add commands");
    whole.fail("a job needs commands, a list of shell lines; or command, a list of arguments; or an image");
  }

  const spec = validate(jobSpecSchema, { ...withArchAsLabel(job, whole), ...environment, dialect: "dstack" }, whole);
  whole.withLocation(() => checkWholeJob(spec));
  return spec;
}
