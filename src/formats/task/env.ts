import type { JobSpec } from "../../model/job/spec.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { inherit, withSecrets } from "./interpolation.ts";

const LIST_ENTRY = /^([A-Za-z_]\w*)(?:=(.*))?$/s;

/** Some programs want dots and dashes. Anything else could be an option or a pattern to a container runtime. */
const MAPPED_NAME = /^[A-Za-z_][\w.-]*$/;

export interface Variable {
  name: string;
  /** Left out where the submitter's value is meant. */
  text?: string;
  at: Field;
}

/** Reads a mapping, or a list of `NAME=value` and of `NAME` alone. */
export function readVariables(field: Field): Variable[] {
  if (field.kind === "map") {
    return field.entries().map((at) => {
      if (!MAPPED_NAME.test(at.name)) at.fail("a variable's name is a letter or _, then letters, digits or _.-");
      return { name: at.name, text: at.text(), at };
    });
  }
  const variables = new Map<string, Variable>();
  for (const at of field.items()) {
    const [, name, text] = LIST_ENTRY.exec(at.kind === "scalar" ? at.text() : "") ?? [];
    if (!name) return at.fail("write each entry as NAME=value or NAME, the name in letters, digits and _");
    if (variables.has(name)) at.fail(`${name} is listed twice; keep one`);
    variables.set(name, { name, text, at });
  }
  return [...variables.values()];
}

export function readEnv(field: Field, context: ReadContext): Pick<JobSpec, "env" | "secretEnv"> {
  const values = readVariables(field).map(({ name, text, at }) => {
    const pieces = text === undefined ? [inherit(name, at, context)] : withSecrets(at, context, text);
    return { name, pieces, isPlain: pieces.every((piece) => typeof piece === "string") };
  });
  const plain = values.filter(({ isPlain }) => isPlain).map(({ name, pieces }) => [name, pieces.join("")]);
  const secret = values.filter(({ isPlain }) => !isPlain).map(({ name, pieces }) => [name, pieces]);
  return { env: Object.fromEntries(plain), secretEnv: secret.length > 0 ? Object.fromEntries(secret) : undefined };
}
