import { z } from "zod";
import {
  bytes,
  count,
  cpus,
  durationMs,
  groupName,
  instant,
  label,
  labels,
  nodeName,
  reservationName,
  userName,
} from "../base/names.ts";

/** Exactly one of `nodes`, `hosts`, `allNodes` and `cpus` says what is reserved. */
export const reservationSpecSchema = z.strictObject({
  name: reservationName,
  start: z.union([instant, z.enum(["now", "earliest"])]),
  durationMs: durationMs.min(1000),
  nodes: z.int().min(1).optional().describe("This many whole nodes"),
  hosts: z.array(nodeName).min(1).optional().describe("These whole nodes"),
  allNodes: z.boolean().optional(),
  cpus: cpus.optional().describe("This much of one node, with gpus and memory"),
  gpus: count.optional(),
  memory: bytes.optional(),
  on: labels.optional().describe("Choose among nodes with these labels"),
  users: z.array(userName).optional().describe("Who may use it, besides its owner"),
  groups: z.array(groupName).optional(),
  maintenance: z.boolean().optional().describe("Nothing runs in it"),
  repeat: z
    .strictObject({ cron: label, timeZone: label, until: instant })
    .optional()
    .describe("A window opens at each match from start to until"),
  removeOnIdle: z.boolean().optional(),
  preempt: z.boolean().optional().describe("Administrators only: requeue the work that is in the way"),
});

/** What is left out stays as it is. */
export const reservationChangeSchema = reservationSpecSchema.omit({ name: true }).partial();

export type ReservationSpec = z.infer<typeof reservationSpecSchema>;
export type ReservationChange = z.infer<typeof reservationChangeSchema>;
export type Repeat = NonNullable<ReservationSpec["repeat"]>;

/** What a user who is no administrator may have reserved at any one time. */
export const allowanceSchema = z.strictObject({
  nodes: z.int().min(1).describe("Nodes in one reservation"),
  nodeTimeMs: durationMs.min(1000).describe("Nodes × time still to come, over all their reservations"),
});

export type Allowance = z.infer<typeof allowanceSchema>;
