import type { LocalFile } from "../../formats/task/files.ts";
import { formatDuration, formatSize } from "../../model/base/quantities.ts";
import { countIndices, parseRanges } from "../../model/base/ranges.ts";
import { counted } from "../../model/base/words.ts";
import type { Batch } from "../../model/job/batch-spec.ts";
import type { Container } from "../../model/job/environment-spec.ts";
import { describePolicy } from "../../model/job/policy.ts";
import { formatCounts } from "../../model/job/slurm-names.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import { sweepSize } from "../../model/job/sweep.ts";
import type { ScheduleSpec } from "../../model/schedule/spec.ts";
import { type Probe, type ServiceSpec, serviceSettings } from "../../model/service/spec.ts";
import { gangSize, secretsOf } from "../../model/submission/job-checks.ts";
import { describeTokenNeeded, joined, localTime, pairs } from "../../wording/values.ts";
import { printFields } from "../terminal/table.ts";
import { commandFields, describeNeeds, type Row } from "./phrases.ts";
import { oneLine, workflowRows } from "./workflow.ts";

function describeTasks(spec: JobSpec): string {
  const { array, items } = spec;
  if (array) return `${countIndices(parseRanges(array))} (${array})`;
  const each = [items && "item", spec.table && "row", ...Object.keys(spec.each ?? {})].filter(Boolean);
  if (each.length > 0) return `${sweepSize(spec)}, one for each ${each.join(" and ")}`;
  const gang = gangSize(spec);
  return gang ? `a gang on ${counted(gang, "node")}` : "1";
}

function tasksRow(spec: JobSpec): Row {
  return ["tasks", joined([describeTasks(spec), spec.maxParallel && `${spec.maxParallel} at a time`])];
}

function describeProbe({ method = "get", url = "/", intervalMs, readyAfter, untilReady }: Probe): string {
  return joined([
    `${method.toUpperCase()} ${url}`,
    intervalMs && `every ${formatDuration(intervalMs)}`,
    readyAfter && `ready after ${readyAfter} in a row`,
    untilReady && "only until ready",
  ]);
}

function serviceRows(service: ServiceSpec): Row[] {
  const { replicas, scaling, auth, stripPrefix, rollout, startupTimeoutMs, unhealthyTimeoutMs } =
    serviceSettings(service);
  const probes = service.probes?.length ? service.probes.map(describeProbe) : ["its port answers"];
  const delays =
    scaling && `up after ${formatDuration(scaling.upDelayMs)}, down after ${formatDuration(scaling.downDelayMs)}`;
  return [
    ["replicas", scaling ? `${replicas.min} to ${replicas.max}` : replicas.min],
    ["scaling", scaling && `one for each ${counted(scaling.targetRps, "request")} a second; ${delays}`],
    ["port", service.port === "auto" ? "a free one, in BERTH_PORT" : service.port],
    ["requests", joined([`need ${describeTokenNeeded(auth)}`, !stripPrefix && "keep their prefix"])],
    ...probes.map((probe): Row => ["probe", probe]),
    [
      "replaced",
      `if not ready in ${formatDuration(startupTimeoutMs)}, or unhealthy for ${formatDuration(unhealthyTimeoutMs)}`,
    ],
    ["rollout", rollout === "surge" ? "a new replica starts first" : "an old replica stops first"],
  ];
}

function containerRows({ image, registryAuth, privileged, user, workingDir, shmSize, volumes = [] }: Container): Row[] {
  return [
    ["image", joined([image, registryAuth && "pulled with a login", privileged && "privileged"])],
    ["user", user],
    ["directory", workingDir],
    ["shared memory", shmSize && formatSize(shmSize)],
    ...volumes.map(
      ({ source, target, optional }): Row => ["volume", joined([`${source} at ${target}`, optional && "optional"])],
    ),
  ];
}

function describeSchedule({ cron, timeZone = "UTC", overlap = "skip", catchUpMs, when, until }: ScheduleSpec): Row[] {
  const overlapping = { allow: "another starts", skip: "none starts", replace: "it is replaced" }[overlap];
  const catchUp = catchUpMs === undefined ? "one run" : `one run, if at most ${formatDuration(catchUpMs)} late`;
  return [
    ["schedule", `${cron.join(" or ")} in ${timeZone}; while a run is live, ${overlapping}`],
    ["after an outage", catchUpMs === 0 ? "no run is made up" : catchUp],
    ["only when", when && oneLine(when)],
    ["until", until && oneLine(until)],
  ];
}

function describeVerify({ verify, verifyShare = 1 }: JobSpec): string | undefined {
  return verify ? joined([`by ${verify} nodes`, verifyShare < 1 && `for a share of ${verifyShare}`]) : undefined;
}

function batchRows({ system, script, input, error, tasksPerNode }: Batch): Row[] {
  const name = system === "slurm" ? "Slurm" : "LoadLeveler";
  return [
    ["runs as", joined([`a ${name} job`, script !== undefined && "with this file as its script"])],
    ["tasks per node", formatCounts(tasksPerNode)],
    ["input", input],
    ["errors", error],
  ];
}

export function printJob(spec: JobSpec, localFiles: LocalFile[] = []): void {
  const { service, workflow, schedule } = spec;
  printFields([
    [service ? "service" : workflow ? "workflow" : "task", spec.name ?? "(unnamed)", "bold"],
    ...(schedule ? describeSchedule(schedule) : []),
    ["starts", spec.suspended ? "once it is resumed" : null],
    ...commandFields("command", spec.command),
    ...(service ? serviceRows(service) : workflow ? workflowRows(workflow) : [tasksRow(spec)]),
    [workflow ? "default needs" : "each needs", spec.groups ? null : describeNeeds(spec)],
    ...(spec.groups ?? []).flatMap((group): Row[] => [
      ["group", `${counted(group.nodes, "node")}, each with ${describeNeeds(group)}`],
      ...commandFields("  command", group.command),
    ]),
    ["stops when", spec.stopWhen],
    ...(spec.container ? containerRows(spec.container) : []),
    ["directory", spec.container || workflow ? null : (spec.cwd ?? "a scratch directory")],
    ["python", spec.python],
    ["variables", Object.keys({ ...spec.env, ...spec.secretEnv }).join(", ")],
    ["secrets", secretsOf(spec).join(", ")],
    ["output", spec.output],
    ...(spec.batch ? batchRows(spec.batch) : []),
    ...localFiles.map(
      ({ local, path, template }): Row => ["upload", joined([`${local} to ${path}`, template && `for ${template}`])],
    ),
    ["download", spec.downloads?.map(({ path }) => path).join(", ")],
    ["verified", describeVerify(spec)],
    ["queue", spec.queue],
    ["application", spec.app],
    ["tags", pairs(spec.tags)],
    ["priority", spec.priority],
    ["reservation", spec.reservation],
    ...describePolicy(spec, "maxParallel"),
    ["after", spec.after?.join(", ")],
    ["after failure", spec.afterFailure?.join(", ")],
    ["after any", spec.afterAny?.join(", ")],
    ["not before", localTime(spec.startAt)],
  ]);
}
