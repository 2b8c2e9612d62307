import type { TemplateRecord } from "../../model/records/workflow.ts";
import type { NodeView } from "../../model/wire/views.ts";
import type { Field } from "./field.ts";

/** Whoever submits a script. A job starts in their directory, and may ask for their variables. */
export interface Submitter {
  cwd: string;
  host: string;
  user: string;
  env: Readonly<Record<string, string>>;
}

export interface ClusterFacts {
  /** Their paths, without the root's. */
  queues: string[];
  nodes: Pick<NodeView, "name" | "capacity" | "labels">[];
  /** The submitter's live jobs of the name that was asked about. */
  jobsOfSameName: number[];
}

/** All that the result of reading a file can depend on, apart from its bytes. */
export interface ReadContext {
  /** As messages show it. */
  fileName: string;
  /** The submitter's environment, for variables that a file names without a value. */
  env: Readonly<Record<string, string | undefined>>;
  nowMs: number;
  /** Of times that have no offset. */
  timeZone: string;
  /** Run commands on the node itself, whatever image they name. */
  noContainers?: boolean;
  /** Run commands in this image, whatever they name. */
  image?: string;
  /** Nothing will be run, so what is missing only for that is a warning. */
  checkOnly?: boolean;
  /** Values for a workflow's parameters. */
  params?: Readonly<Record<string, string>>;
  /** The stored Argo templates that the submitter can use. */
  templates?: readonly Pick<TemplateRecord, "user" | "name" | "text">[];
  /** For a batch script. Without one, its job runs in a scratch directory and inherits nothing. */
  submitter?: Submitter;
  /** For a batch script: what is known of the cluster, and of the submitter's jobs of that name. */
  cluster?: (jobName?: string) => ClusterFacts | undefined;
}

/** For a sound file that lacks something to run here. `berth check` reads on, and every other command refuses it. */
export function cannotRun(field: Field, context: ReadContext, reason: string): void {
  if (context.checkOnly) field.warn(`${reason} (run, submit and apply refuse this)`);
  else field.fail(reason);
}
