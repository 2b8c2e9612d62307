import { formatDuration, formatSize } from "../../model/base/quantities.ts";
import { counted } from "../../model/base/words.ts";
import type { PlacementRule, QueueSpec, QueuesConfig } from "../../model/queue/spec.ts";
import { amount, joined } from "../../wording/values.ts";
import { type Column, printFields, printTable } from "../terminal/table.ts";
import { describeAccess, durationOf } from "./phrases.ts";

function describeQuota(quota: Record<string, number> | undefined): string {
  return Object.entries(quota ?? {})
    .map(([name, value]) => `${name}=${amount(name, value)}`)
    .join(" ");
}

function describeRule({ rule, value, create, filter, parent }: PlacementRule): string {
  const under = parent && `under (${describeRule(parent)})`;
  return joined([rule, value, under, create && "[creates]", filter && "[filtered]"], " ");
}

function describeLimits({ limits = [] }: QueueSpec): string {
  return limits
    .map((limit) => {
      const apps = limit.maxApplications && counted(limit.maxApplications, "app");
      return `${describeAccess(limit)}: ${joined([describeQuota(limit.max), apps], " ")}`;
    })
    .join("; ");
}

function describeOtherSettings(queue: QueueSpec): string {
  const { usageHalfLifeMs, overdueMs, preemptionDelayMs, cpusPerGpu, memoryPerGpu, nodeOrder } = queue;
  return joined([
    usageHalfLifeMs && `past use halves in ${formatDuration(usageHalfLifeMs)}`,
    overdueMs && `overdue after ${formatDuration(overdueMs)}`,
    preemptionDelayMs !== undefined && `preempts after ${formatDuration(preemptionDelayMs)}`,
    cpusPerGpu && `${counted(cpusPerGpu, "CPU")} per GPU`,
    memoryPerGpu && `${formatSize(memoryPerGpu)} per GPU`,
    nodeOrder && `${nodeOrder}s nodes`,
    queue.priorityFence && "priority fence",
    queue.childTemplate && "has a child template",
  ]);
}

function flatten(queue: QueueSpec, path: string): (QueueSpec & { path: string })[] {
  return [{ ...queue, path }, ...(queue.queues ?? []).flatMap((child) => flatten(child, `${path}.${child.name}`))];
}

const COLUMNS: Column<QueueSpec & { path: string }>[] = [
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
  { title: "ALSO", value: describeOtherSettings, optional: true },
];

export async function printQueues(config: QueuesConfig): Promise<void> {
  await printTable(flatten(config.root, config.root.name), COLUMNS);
  printFields([
    ["placement", config.placement?.map(describeRule).join(", then ")],
    ["preemption", config.preemption === false ? "off" : null],
  ]);
}
