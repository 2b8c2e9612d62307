import type { Hash } from "../base/ids.ts";
import type { PlaceholderRecord, PodRecord } from "../kube/spec.ts";
import type { ScheduleSpec } from "../schedule/spec.ts";
import type { ServiceSettings } from "../service/spec.ts";
import type { JobDefinition, Shape } from "./definition.ts";
import type { PolicyOptions } from "./policy.ts";
import type { Program } from "./program.ts";
import type { JobSpec, Needs } from "./spec.ts";

/** A part as it was asked for. The queue's defaults turn it into a shape. */
export interface AskedPart {
  needs: Needs;
  count: number;
  /** What the rest of the job implies for its node. */
  implied: Pick<Shape, "container" | "portable" | "port" | "ports">;
}

export type StopWhen = NonNullable<JobSpec["stopWhen"]>;

/** A job's kind, with what only that kind is told. Pods and placeholders are made by the core, and never submitted. */
export type Work =
  | { kind: "batch" }
  | { kind: "gang"; stopWhen: StopWhen }
  | { kind: "verified"; share: number }
  | { kind: "service"; settings: ServiceSettings }
  | { kind: "workflow" }
  | { kind: "schedule"; spec: ScheduleSpec; run: Work }
  | { kind: "pod"; pod: PodRecord }
  | { kind: "placeholder"; placeholder: PlaceholderRecord };

export type JobKind = Work["kind"];

/** A job as the core takes it: checked for form, and with its bulk stored elsewhere by hash. */
export interface Submission<Kind extends JobKind = JobKind> {
  name: string;
  queue: string | null;
  app: string | null;
  tags: Record<string, string>;
  priority: number;
  reservation: string | null;
  suspended: boolean;
  work: Extract<Work, { kind: Kind }>;
  definition: Omit<JobDefinition, "parts" | "policy"> & { parts: AskedPart[]; policy: PolicyOptions };
  /** The uploads that it refers to. */
  blobs: Hash[];
  /** The payload of a workflow, or of a schedule of one. It is the only payload that the core reads. */
  program: Program | null;
  /** The jobs that the program will make, as far as they are known, so that what would refuse them can be said at once. */
  samples: Submission[];
}
