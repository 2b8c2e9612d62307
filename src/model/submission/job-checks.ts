import { HOST_LIKE_NAME, LIMITS } from "../base/limits.ts";
import { formatDuration } from "../base/quantities.ts";
import { countIndices, parseRanges } from "../base/ranges.ts";
import { InputError } from "../base/refusal.ts";
import { downloadContradiction } from "../job/download-names.ts";
import { POLICY, POLICY_OPTIONS } from "../job/policy.ts";
import type { JobSpec } from "../job/spec.ts";
import { isSweep, sweepSize } from "../job/sweep.ts";
import { checkLaunchSize } from "./launch-size.ts";
import { sweepContradiction } from "./sweep-checks.ts";

/** How many nodes a gang needs, or null for a job that is no gang. */
export function gangSize(spec: JobSpec): number | null {
  return spec.groups ? spec.groups.reduce((total, group) => total + group.nodes, 0) : (spec.nodes ?? null);
}

export function isArray(spec: JobSpec): boolean {
  return spec.array !== undefined || isSweep(spec);
}

export function isLoneTask(spec: JobSpec): boolean {
  const isPlain = !(spec.service || spec.workflow || spec.schedule || spec.verify);
  return isPlain && !isArray(spec) && (gangSize(spec) ?? 1) === 1;
}

export function secretsOf({ secretEnv = {}, container }: JobSpec): string[] {
  const pieces = [...Object.values(secretEnv), ...Object.values(container?.registryAuth ?? {})].flat();
  return [...new Set(pieces.flatMap((piece) => (typeof piece === "string" ? [] : piece.secret)))].sort();
}

function secretsContradiction(spec: JobSpec): string | undefined {
  const { length } = secretsOf(spec);
  return length > LIMITS.secretsPerJob
    ? `a job may use at most ${LIMITS.secretsPerJob} secrets, not ${length}`
    : undefined;
}

function attendanceContradiction(spec: JobSpec): string | undefined {
  const { groups = [], stopWhen } = spec;
  if (spec.stdin && !isLoneTask(spec)) return "only a job of one task can have input or a terminal";
  if (groups.some((group) => group.idle && group.command)) return "an idle group cannot have a command";
  const isMixed = groups.some((group) => group.idle) && groups.some((group) => !group.idle);
  return isMixed && (stopWhen !== "master-done" || groups[0]?.idle)
    ? "idle ranks never end by themselves, so they need master-done, and a first group that is not idle"
    : undefined;
}

function contradiction(spec: JobSpec): string | undefined {
  const commands = spec.groups?.filter((group) => !group.idle).map((group) => group.command ?? spec.command) ?? [
    spec.command,
  ];
  const nodes = gangSize(spec) ?? 1;
  if (!spec.container && !spec.workflow && commands.some((command) => !command?.[0])) return "the job has no command";
  if (spec.container && spec.batch) return "a batch script runs on the node itself, not in an image";
  if (spec.container && spec.python) return "give either an image or a Python version, not both";
  if (spec.array !== undefined && spec.items) return "give either an array of indices or a list of items, not both";
  if (spec.groups && spec.nodes !== undefined) return "give either nodes or groups, not both";
  if (nodes > 1 && isArray(spec)) return "an array's tasks run on one node each; submit each gang as a job of its own";
  if (nodes > LIMITS.nodesPerGang) return `a gang may have at most ${LIMITS.nodesPerGang} nodes, not ${nodes}`;
  if (spec.preemptible && spec.atMostOnce) return "a preemptible job is requeued, so it cannot be at-most-once";
  if (spec.preemptible && spec.reservation) return "a job bound to a reservation cannot be preemptible";
  return undefined;
}

function endingContradiction(spec: JobSpec): string | undefined {
  if (spec.requeueOnTimeout && spec.atMostOnce) return "a job that is requeued on timeout cannot be at-most-once";
  if (spec.maxFailures && (gangSize(spec) ?? 1) > 1) return "a gang's ranks fail together, so it takes no max-failures";
  return warningContradiction(spec.warning, spec.timeLimitMs ?? Number.POSITIVE_INFINITY);
}

/** A task would be warned as it starts, and one that is then requeued would never get any work done. */
export function warningContradiction(warning: { leadMs: number } | undefined, timeLimitMs: number): string | undefined {
  return warning && warning.leadMs >= timeLimitMs
    ? `a warning ${formatDuration(warning.leadMs)} ahead needs a time limit longer than that, not ${formatDuration(timeLimitMs)}`
    : undefined;
}

function optionsFor(subject: string): string[] {
  return POLICY_OPTIONS.filter((name) => POLICY[name].appliesTo === subject);
}

/** A kind lacks whole parts of the specification, so an option that is added to such a part is refused too. */
const MANY_TASKS = ["array", "items", "table", "each", "nodes", "groups", ...optionsFor("array")];
const NOT_FOR_SERVICES = [...MANY_TASKS, ...optionsFor("run"), "workflow", "schedule", "verify", "downloads"];
const NOT_FOR_WORKFLOWS = ["command", "script", ...MANY_TASKS];

function firstGiven(spec: Record<string, unknown>, fields: string[]): string | undefined {
  return fields.find((field) => spec[field] !== undefined && spec[field] !== false);
}

function serviceContradiction(spec: JobSpec): string | undefined {
  if (!spec.service) return undefined;
  const { replicas: { min, max } = { min: 1, max: 1 }, scaling } = spec.service;
  const misplaced = firstGiven(spec, NOT_FOR_SERVICES);
  if (misplaced) return `a service cannot have ${misplaced}: its replicas run until they are stopped`;
  if (!HOST_LIKE_NAME.test(spec.name ?? "")) return "a service needs a name of lower-case letters, digits and '-'";
  if (min > max) return `the least number of replicas, ${min}, is more than the most, ${max}`;
  if (min < max && !scaling) return "a range of replicas needs scaling, to say how many to run";
  return min === max && scaling ? "scaling needs a range of replicas, such as 1..4" : undefined;
}

function verifyContradiction(spec: JobSpec): string | undefined {
  const { verify, verifyShare = 1, array } = spec;
  if (verify === undefined)
    return spec.verifyShare ? "a share to verify needs the number of nodes that must agree" : undefined;
  if (gangSize(spec) !== null) return "a gang's ranks depend on one another, so they cannot be verified one by one";
  if (spec.atMostOnce) return "a verified task runs on several nodes, so it cannot be at-most-once";
  const tasks = array === undefined ? sweepSize(spec) : countIndices(parseRanges(array));
  return verifyShare < 1 && tasks > LIMITS.spotCheckedTasks
    ? `a job with spot checks may have at most ${LIMITS.spotCheckedTasks} tasks, not ${tasks}`
    : undefined;
}

function workflowContradiction(spec: JobSpec): string | undefined {
  const own = spec.workflow && firstGiven(spec, NOT_FOR_WORKFLOWS);
  return own && `a workflow cannot have ${own}: that is for its steps to say`;
}

function scheduleContradiction({
  schedule,
  name,
  after,
  afterAny,
  afterFailure,
  startAt,
}: JobSpec): string | undefined {
  if (!schedule) return undefined;
  if (!name) return "a schedule needs a name, by which it is changed later";
  if (after?.length || afterAny?.length || afterFailure?.length || startAt)
    return "a schedule cannot also wait for a job or a start time";
  return undefined;
}

/** What no single field can show to be wrong. It does not look inside a workflow or a schedule. */
export function checkJobSpec(spec: JobSpec): void {
  const problem =
    contradiction(spec) ??
    attendanceContradiction(spec) ??
    serviceContradiction(spec) ??
    endingContradiction(spec) ??
    verifyContradiction(spec) ??
    workflowContradiction(spec) ??
    scheduleContradiction(spec) ??
    downloadContradiction(spec.downloads) ??
    secretsContradiction(spec) ??
    sweepContradiction(spec);
  if (problem) throw new InputError(problem);
  // The ranges are part of the job's record, which is written again whenever one of its tasks starts or ends.
  if (spec.array !== undefined && parseRanges(spec.array).length > LIMITS.rangesPerArray)
    throw new InputError(`an array may have ${LIMITS.rangesPerArray} separate ranges; give a list of items instead`);
  checkLaunchSize(spec);
}
