import type { ReadContext } from "../context.ts";
import type { Field } from "../syntax/field.ts";
import { interpolate } from "./interpolation.ts";

const LIST_ENTRY = /^([A-Za-z_]\w*)(?:=(.*))?$/s;

/** Reads a mapping, or a list of `NAME=value` and of `NAME` alone, which takes the submitter's value. */
export function readEnv(field: Field, { env }: ReadContext): Record<string, string> {
  const inherit = (name: string, at: Field): string =>
    (Object.hasOwn(env, name) ? env[name] : undefined) ??
    at.fail(`${name} is not set in your environment; export it, or give it a value here`);
  const expand = (value: string, at: Field): string =>
    interpolate(value, at, (reference) => (reference.startsWith("env.") ? inherit(reference.slice(4), at) : undefined));

  if (field.kind === "map") return field.record((entry) => expand(entry.text(), entry));
  const variables = new Map<string, string>();
  for (const item of field.items()) {
    const [, name, value] = LIST_ENTRY.exec(item.kind === "scalar" ? item.text() : "") ?? [];
    if (!name) return item.fail("write each entry as NAME=value or NAME, the name in letters, digits and _");
    if (variables.has(name)) item.fail(`${name} is listed twice; keep one`);
    variables.set(name, value === undefined ? inherit(name, item) : expand(value, item));
  }
  return Object.fromEntries(variables);
}
