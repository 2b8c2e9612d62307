import { z } from "zod";
import { durationMs, label } from "../base/names.ts";

export const scheduleSchema = z.strictObject({
  cron: z.array(label).min(1).max(100).describe("Five fields, @daily and the like, or @every 90s"),
  timeZone: label.optional().describe("Default: UTC"),
  overlap: z.enum(["allow", "skip", "replace"]).optional().describe("While the last run is live. Default: skip"),
  catchUpMs: durationMs.optional().describe("How late the one run after an outage may be. Default: any"),
  when: z.string().optional().describe("A condition for each run, which sees `cronworkflow`"),
  until: z.string().optional().describe("A condition that ends the schedule"),
});

export type ScheduleSpec = z.infer<typeof scheduleSchema>;
