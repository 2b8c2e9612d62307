import type { Document } from "../formats/read.ts";
import { gangSize } from "../model/job-checks.ts";
import type { JobSpec, Needs } from "../model/job-spec.ts";
import { formatDuration, formatSize } from "../model/quantities.ts";
import type { Access, PlacementRule, QueueSpec, QueuesConfig } from "../model/queue-spec.ts";
import { countIndices, parseRanges } from "../model/ranges.ts";
import type { ReservationSpec } from "../model/reservation-spec.ts";
import { type Cell, printFields, printTable } from "./table.ts";
import { amount, commandLine, describeAmounts, localTime, pairs, plural } from "./words.ts";

/** What `berth check` says of each kind of document. */

export async function printDocument(document: Document): Promise<void> {
  if (document.type === "task") printTask(document.spec);
  else if (document.type === "reservation") printReservation(document.spec);
  else await printQueues(document.config);
}

const durationOf = (ms: number | undefined): Cell => (ms === undefined ? null : formatDuration(ms));
const joined = (parts: (string | false | 0 | undefined)[], separator = ", "): string =>
  parts.filter(Boolean).join(separator);

function describeNeeds(needs: Needs): string {
  const { cpus = 1, memory = 0, gpus = 0, gpuModels, gpuMemory, gpuVendor } = needs;
  const kind = joined([gpuVendor, gpuModels?.join(" or "), gpuMemory && `at least ${formatSize(gpuMemory)} each`]);
  return joined([
    describeAmounts({ cpus, memory, ...needs.resources, gpus }) + (kind && ` (${kind})`),
    needs.on && `on ${pairs(needs.on)}`,
    needs.exclusive && "a whole node",
  ]);
}

function describeTasks(spec: JobSpec): string {
  const { array, items } = spec;
  if (array) return `${countIndices(parseRanges(array))} (${array})`;
  if (items) return `${items.length}, one for each item`;
  const gang = gangSize(spec);
  return gang ? `a gang on ${plural(gang, "node")}` : "1";
}

/** A script is shown a line to a row, as it was written. */
function commandFields(name: string, command: string[] | undefined): [string, Cell][] {
  return commandLine(command ?? [])
    .split("\n")
    .map((line, position) => [position === 0 ? name : "", line]);
}

function printTask(spec: JobSpec): void {
  printFields([
    ["task", spec.name ?? "(unnamed)", "bold"],
    ...commandFields("command", spec.command),
    ["tasks", joined([describeTasks(spec), spec.maxParallel && `${spec.maxParallel} at a time`])],
    ["each needs", spec.groups ? null : describeNeeds(spec)],
    ...(spec.groups ?? []).flatMap((group): [string, Cell][] => [
      ["group", `${plural(group.nodes, "node")}, each with ${describeNeeds(group)}`],
      ...commandFields("  command", group.command),
    ]),
    ["stops when", spec.stopWhen],
    ["directory", spec.cwd ?? "a scratch directory"],
    ["variables", Object.keys(spec.env ?? {}).join(", ")],
    ["output", spec.output],
    ["queue", spec.queue],
    ["application", spec.app],
    ["tags", pairs(spec.tags)],
    ["priority", spec.priority],
    ["reservation", spec.reservation],
    ["time limit", durationOf(spec.timeLimitMs)],
    ["stop grace", durationOf(spec.stopGraceMs)],
    ["retries", spec.retries],
    ["runs", joined([spec.atMostOnce && "at most once", spec.preemptible && "on idle capacity (preemptible)"])],
    ["after", spec.after?.join(", ")],
    ["after any", spec.afterAny?.join(", ")],
    ["not before", localTime(spec.startAt)],
  ]);
}

function printReservation(spec: ReservationSpec): void {
  const { cpus, gpus = 0, memory = 0, repeat } = spec;
  const what = joined([
    spec.nodes && plural(spec.nodes, "node"),
    spec.hosts?.join(", "),
    spec.allNodes && "all nodes",
    cpus && `${describeAmounts({ cpus, memory, gpus })} of one node`,
    spec.on && `with ${pairs(spec.on)}`,
  ]);
  printFields([
    ["reservation", spec.name, "bold"],
    ["holds", what],
    ["start", spec.start === "now" || spec.start === "earliest" ? spec.start : localTime(spec.start)],
    ["duration", formatDuration(spec.durationMs)],
    ["repeats", repeat && `${repeat.cron} in ${repeat.timeZone}, until ${localTime(repeat.until)}`],
    ["for", spec.maintenance ? "maintenance: nothing runs in it" : describeAccess(spec) || "you"],
    ["ends early", spec.removeOnIdle ? "once it is idle" : null],
    ["preempts", spec.preempt ? "work that is in the way" : null],
  ]);
}

function describeAccess(access: Access | undefined): string {
  return [...(access?.users ?? []), ...(access?.groups ?? []).map((group) => `group ${group}`)].join(", ");
}

function describeQuota(quota: Record<string, number> | undefined): string {
  return Object.entries(quota ?? {})
    .map(([name, value]) => `${name}=${amount(name, value)}`)
    .join(" ");
}

function describeRule({ rule, value, create, filter, parent }: PlacementRule): string {
  const parts = [
    rule,
    value,
    parent && `under (${describeRule(parent)})`,
    create && "[creates]",
    filter && "[filtered]",
  ];
  return joined(parts, " ");
}

function describeLimits({ limits = [] }: QueueSpec): string {
  return limits
    .map((limit) => {
      const apps = limit.maxApplications && plural(limit.maxApplications, "app");
      return `${describeAccess(limit)}: ${joined([describeQuota(limit.max), apps], " ")}`;
    })
    .join("; ");
}

function describeRarities(queue: QueueSpec): string {
  const { usageHalfLifeMs, overdueMs, preemptionDelayMs, cpusPerGpu, memoryPerGpu, nodeOrder } = queue;
  return joined([
    usageHalfLifeMs && `past use halves in ${formatDuration(usageHalfLifeMs)}`,
    overdueMs && `overdue after ${formatDuration(overdueMs)}`,
    preemptionDelayMs !== undefined && `preempts after ${formatDuration(preemptionDelayMs)}`,
    cpusPerGpu && `${plural(cpusPerGpu, "CPU")} per GPU`,
    memoryPerGpu && `${formatSize(memoryPerGpu)} per GPU`,
    nodeOrder && `${nodeOrder}s nodes`,
    queue.priorityFence && "priority fence",
    queue.childTemplate && "has a child template",
  ]);
}

function flatten(queue: QueueSpec, path: string): (QueueSpec & { path: string })[] {
  return [{ ...queue, path }, ...(queue.queues ?? []).flatMap((child) => flatten(child, `${path}.${child.name}`))];
}

async function printQueues(config: QueuesConfig): Promise<void> {
  await printTable<QueueSpec & { path: string }>(
    flatten(config.root, config.root.name),
    [
      { title: "QUEUE", value: (queue) => queue.path },
      { title: "GUARANTEED", value: (queue) => describeQuota(queue.guaranteed) },
      { title: "MAX", value: (queue) => describeQuota(queue.max) },
      { title: "ORDER", value: (queue) => queue.order, optional: true },
      { title: "WEIGHT", value: (queue) => queue.weight, optional: true },
      { title: "PRIORITY", value: (queue) => queue.priority, optional: true },
      { title: "MAX APPS", value: (queue) => queue.maxApplications, optional: true },
      { title: "DEFAULT TIME", value: (queue) => durationOf(queue.defaultTimeMs), optional: true },
      { title: "MAX TIME", value: (queue) => durationOf(queue.maxTimeMs), optional: true },
      { title: "PREEMPTION", value: (queue) => queue.preemption, optional: true },
      { title: "SUBMIT", value: (queue) => queue.submit && (describeAccess(queue.submit) || "nobody"), optional: true },
      { title: "ADMIN", value: (queue) => describeAccess(queue.admin), optional: true },
      { title: "LIMITS", value: describeLimits, optional: true },
      { title: "ALSO", value: describeRarities, optional: true },
    ],
    "",
  );
  printFields([
    ["placement", config.placement?.map(describeRule).join(", then ")],
    ["preemption", config.preemption === false ? "off" : null],
  ]);
}
