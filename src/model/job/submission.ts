import type { Hash } from "../base/ids.ts";
import type { ScheduleSpec } from "../schedule/spec.ts";
import type { ServiceSettings } from "../service/spec.ts";
import type { JobDefinition, Verify } from "./definition.ts";
import type { Program } from "./program.ts";
import type { Needs } from "./spec.ts";

export interface Submission extends Omit<JobDefinition, "parts" | "verify" | "stopGraceMs"> {
  name: string;
  queue: string | null;
  app: string | null;
  tags: Record<string, string>;
  priority: number;
  reservation: string | null;
  /** Null for the queue's. */
  stopGraceMs: number | null;
  container: boolean;
  portable: boolean;
  port: number | "auto" | null;
  service: ServiceSettings | null;
  /** The queue's defaults turn each into a shape. */
  parts: { needs: Needs; count: number; ports?: number[] }[];
  verify: Omit<Verify, "seed"> | null;
  suspended: boolean;
  /** The uploads that it refers to. */
  blobs: Hash[];
  /** `samples` are its kinds of run, as far as they are known, so that what would refuse them can be said at once. */
  workflow: { program: Program; samples: Submission[] } | null;
  schedule: ScheduleSpec | null;
}
