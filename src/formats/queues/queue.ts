import { parseDuration, parseSize } from "../../model/base/quantities.ts";
import { ORDERS, type QueueSettings, type QueueSpec } from "../../model/queue/spec.ts";
import type { Field } from "../syntax/field.ts";
import { nearest } from "../syntax/nearest.ts";
import { each, ignored, include, readFields, type Table } from "../syntax/table.ts";
import { APPLICATION_CAP_FIELDS, readAccess, readAcl, readLimits } from "./access.ts";
import { type Dialect, readQuota } from "./quotas.ts";

export const noEviction = ignored("a queue above a lowered maximum starts nothing, and its running work is left alone");
const noBackoff = ignored("work that does not fit costs the rest nothing, so it is never set aside");

const PROPERTIES: Table<QueueSettings> = {
  "application.sort.policy": (field) => ({
    order: field.choice(["fifo", "fair", "stateaware"]) === "fair" ? "fair" : "fifo",
  }),
  "application.sort.priority": (field) =>
    field.choice(["enabled", "disabled"]) === "enabled" ? {} : field.fail("not supported: priority always counts"),
  "priority.offset": (field) => ({ priority: field.integer() }),
  "priority.policy": (field) => ({ priorityFence: field.choice(["default", "fence"]) === "fence" }),
  "preemption.policy": (field) => ({ preemption: field.choice(["default", "fence", "disabled"]) }),
  "preemption.delay": (field) => ({ preemptionDelayMs: field.parse(parseDuration) }),
  "quota.preemption.delay": noEviction,
  ...each("application.unschedasks.backoff application.unschedasks.backoff.delay", noBackoff),
};

/** A YuniKorn queue's `properties`. People keep notes of their own there, so an unknown one only warns. */
function readProperties(properties: Field): QueueSettings {
  const settings: QueueSettings = {};
  for (const field of properties.entries()) {
    const read = Object.hasOwn(PROPERTIES, field.name) ? PROPERTIES[field.name] : undefined;
    if (!read) field.warn(`ignored: the nearest known property is "${nearest(field.name, Object.keys(PROPERTIES))}"`);
    else if (field.kind !== "empty") include(settings, read(field) ?? {}, field);
  }
  return settings;
}

function settingsFields(dialect: Dialect): Table<QueueSettings> {
  const quotas: Table<QueueSettings> = {
    guaranteed: (field) => ({ guaranteed: readQuota(field, dialect) }),
    max: (field) => ({ max: readQuota(field, dialect) }),
  };
  return {
    ...quotas,
    ...APPLICATION_CAP_FIELDS,
    limits: (field) => ({ limits: readLimits(field, dialect) }),
    weight: (field) => ({ weight: field.number() }),
    priority: (field) => ({ priority: field.integer() }),
    priority_fence: (field) => ({ priorityFence: field.boolean() }),
    submit: (field) => ({ submit: readAccess(field) }),
    admin: (field) => ({ admin: readAccess(field) }),
    preemption: (field) => ({ preemption: field.choice(["default", "fence", "disabled"]) }),
    preemption_delay: (field) => ({ preemptionDelayMs: field.parse(parseDuration) }),
    order: (field) => ({ order: field.choice(ORDERS) }),
    overdue: (field) => ({ overdueMs: field.parse(parseDuration) }),
    usage_half_life: (field) => ({ usageHalfLifeMs: field.parse(parseDuration) }),
    default_grace: (field) => ({ defaultGraceMs: field.parse(parseDuration) }),
    default_time: (field) => ({ defaultTimeMs: field.parse(parseDuration) }),
    max_time: (field) => ({ maxTimeMs: field.parse(parseDuration) }),
    cpus_per_gpu: (field) => ({ cpusPerGpu: field.number() }),
    memory_per_gpu: (field) => ({ memoryPerGpu: field.parse(parseSize) }),
    node_order: (field) => ({ nodeOrder: field.choice(["spread", "pack"]) }),

    resources: (field) => readFields(field, { ...quotas, "quota.preemption.delay": noEviction }),
    submitacl: (field) => ({ submit: readAcl(field) }),
    adminacl: (field) => ({ admin: readAcl(field) }),
    properties: readProperties,
  };
}

/** A queue's fields, each in Berth's spelling and in YuniKorn's. */
export function queueFields(dialect: Dialect): Table<QueueSpec> {
  const settings = settingsFields(dialect);
  const template = (field: Field): Partial<QueueSpec> => ({ childTemplate: readFields(field, settings) });
  const table: Table<QueueSpec> = {
    name: (field) => ({ name: field.text() }),
    ...settings,
    parent: (field) => ({ parent: field.boolean() }),
    child_template: template,
    childtemplate: template,
    queues: (field) => ({ queues: readQueueList(field, table) }),
  };
  return table;
}

/** A list of queues, each with its `name`, or a mapping from names to queues. */
function readQueueList(list: Field, table: Table<QueueSpec>): QueueSpec[] {
  if (list.kind === "map") {
    if (list.child("name")?.kind === "scalar") list.fail('start each queue with a dash, as in "- name: ..."');
    return list.entries().map((field) => include(readFields(field, table), { name: field.name }, field) as QueueSpec);
  }
  return list.items().map((field) => {
    const queue = field.kind === "scalar" ? { name: field.text() } : readFields(field, table);
    return { ...queue, name: queue.name ?? field.fail("a queue needs a name") };
  });
}
