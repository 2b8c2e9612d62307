import { parseDuration } from "../../model/base/quantities.ts";
import type { QueueSettings } from "../../model/queue/spec.ts";
import type { Field } from "../syntax/field.ts";
import { nearest } from "../syntax/nearest.ts";
import { each, ignored, include, type Table } from "../syntax/table.ts";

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
export function readProperties(properties: Field): QueueSettings {
  const settings: QueueSettings = {};
  for (const field of properties.entries()) {
    const read = Object.hasOwn(PROPERTIES, field.name) ? PROPERTIES[field.name] : undefined;
    if (!read) field.warn(`ignored: the nearest known property is "${nearest(field.name, Object.keys(PROPERTIES))}"`);
    else if (field.kind !== "empty") include(settings, read(field), field);
  }
  return settings;
}
