import { z } from "zod";
import { TASK_STATES } from "../base/states.ts";

/** What the API says of workflows' steps and of stored templates. Fields may be added; none may change or go. */

const time = z.string().describe("ISO 8601, UTC, with milliseconds");
const values = z.record(z.string(), z.string());

export const stepViewSchema = z.object({
  number: z.int().describe("From 0, the entry. A parent's is lower than its children's"),
  parent: z.int().nullable(),
  slot: z.int().nullable().describe("Its place among its parent's children. Null for the entry and exit handlers"),
  kind: z.enum(["run", "pause", "stages", "graph", "loop"]),
  name: z.string().describe("The path that leads to it. Loops' items are for the owner and administrators alone"),
  label: z.string().describe("The last part of that path"),
  template: z.string(),
  line: z.int().nullable().describe("In the workflow's file"),
  needs: z.array(z.int()).describe("In a graph: the slots of the siblings that it waits for"),
  stage: z.int().nullable().describe("Among stages: it waits for all the siblings of the stage before"),
  task: z.int().nullable().describe("Its index among the workflow's tasks, if it is a run or a pause"),
  job: z.int().nullable().describe("A run's latest try"),
  state: z.enum(TASK_STATES),
  outcome: z.enum(["Succeeded", "Failed", "Error", "Skipped", "Omitted", "Cancelled"]).nullable(),
  message: z.string().nullable().describe("Shown to the owner and administrators alone"),
  retries: z.int(),
  superseded: z.boolean().describe("It belongs to an earlier try of its parent"),
  startedAt: time.nullable(),
  endedAt: time.nullable(),
  dueAt: time.nullable().describe("Of its next try, the end of its pause, or its timeout"),
  values: z.object({ inputs: values, outputs: values, result: z.string().nullable() }).optional(),
});

export const templateViewSchema = z.object({
  name: z.string(),
  user: z.string().nullable().describe("Null if it is everyone's"),
  setAt: time,
  text: z.string(),
});

export type StepView = z.infer<typeof stepViewSchema>;
export type TemplateView = z.infer<typeof templateViewSchema>;
