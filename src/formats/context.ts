import type { TemplateRecord } from "../model/workflow-records.ts";
import type { Field } from "./syntax/field.ts";

/** What a file's meaning can depend on, apart from its bytes. */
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
}

/** For a sound file that lacks something to run here. `berth check` reads on, and every other command refuses it. */
export function cannotRun(field: Field, context: ReadContext, reason: string): void {
  if (context.checkOnly) field.warn(`${reason} (run, submit and apply refuse this)`);
  else field.fail(reason);
}
