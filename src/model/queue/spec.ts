import { z } from "zod";
import { QUEUE_NAME } from "../base/limits.ts";
import { bytes, cpus, durationMs, label, resourceName } from "../base/names.ts";

/** Quotas are only ever compared, never added to, so that the largest "unlimited" figure cannot overflow. */
const quota = z
  .record(z.union([z.enum(["cpus", "memory", "gpus"]), resourceName]), z.number().nonnegative().max(1e30))
  .describe("cpus, memory in bytes, gpus and named counts. What is not listed is unlimited");

const people = { users: z.array(label).optional(), groups: z.array(label).optional() };

const access = z.strictObject(people).describe("The user * is everyone");

const limit = z
  .strictObject({ ...people, max: quota.optional(), maxApplications: z.int().min(1).optional() })
  .describe("Each user has this allowance separately; a group's members share theirs. A named entry beats *");

export const ORDERS = ["fair", "fifo", "efficient"] as const;

const queueSettingsSchema = z.strictObject({
  guaranteed: quota.optional(),
  max: quota.optional(),
  maxApplications: z.int().min(1).optional(),
  limits: z.array(limit).optional(),
  weight: z.number().min(0.001).max(1_000_000).optional(),
  priority: z.int32().optional(),
  priorityFence: z.boolean().optional().describe("Do not add the highest waiting child's priority to this queue's"),
  submit: access.optional().describe("With no list on its path a queue is open; otherwise any list on it admits"),
  admin: access.optional().describe("May submit, and cancel others' jobs, here and below"),
  preemption: z.enum(["default", "fence", "disabled"]).optional(),

  // The rest pass down to the queues below, which may override them.
  order: z.enum(ORDERS).optional(),
  overdueMs: durationMs.min(1).optional(),
  usageHalfLifeMs: durationMs.min(1).optional(),
  defaultTimeMs: durationMs.min(1).optional(),
  defaultGraceMs: durationMs.optional(),
  maxTimeMs: durationMs.min(1).optional(),
  cpusPerGpu: cpus.optional(),
  memoryPerGpu: bytes.optional(),
  nodeOrder: z.enum(["spread", "pack"]).optional(),
  preemptionDelayMs: durationMs.optional(),
});

export const queueSpecSchema = queueSettingsSchema.extend({
  name: z.string().regex(QUEUE_NAME, "must be 1 to 64 letters, digits or _:#/@-"),
  parent: z.boolean().optional().describe("Takes no jobs itself, although it lists no queues"),
  childTemplate: queueSettingsSchema.optional().describe("Settings for the leaves made on demand below"),
  get queues(): z.ZodOptional<z.ZodArray<typeof queueSpecSchema>> {
    return z.array(queueSpecSchema).optional();
  },
});

export const placementRuleSchema = z.strictObject({
  rule: z.enum(["provided", "user", "fixed", "tag"]),
  value: label.optional().describe("The queue of a fixed rule; the tag's name in a tag rule"),
  create: z.boolean().optional(),
  filter: z
    .strictObject({
      type: z.enum(["allow", "deny"]),
      ...people,
      userPattern: label.optional(),
      groupPattern: label.optional(),
    })
    .optional(),
  get parent(): z.ZodOptional<typeof placementRuleSchema> {
    return placementRuleSchema.optional();
  },
});

export const queuesConfigSchema = z.strictObject({
  root: queueSpecSchema,
  placement: z.array(placementRuleSchema).optional(),
  preemption: z.boolean().optional().describe("False: no queue takes from another. Default: true"),
});

export type QueueOrder = (typeof ORDERS)[number];
export type Access = z.infer<typeof access>;
export type QueueLimit = z.infer<typeof limit>;
export type QueueSettings = z.infer<typeof queueSettingsSchema>;
export type QueueSpec = z.infer<typeof queueSpecSchema>;
export type PlacementRule = z.infer<typeof placementRuleSchema>;
export type QueuesConfig = z.infer<typeof queuesConfigSchema>;
