import { cannotRun, type ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { nearest } from "../syntax/nearest.ts";

export interface Parameter {
  at: Field;
  value?: string;
  choices?: string[];
}

/** The values of a workflow's parameters, with `--param` over the file's. */
export function resolveParameters(
  declared: Map<string, Parameter>,
  whole: Field,
  context: ReadContext,
): Record<string, string> {
  const given = new Map(Object.entries(context.params ?? {}));
  for (const name of given.keys()) {
    if (declared.has(name)) continue;
    const advice = declared.size > 0 ? `; the nearest known one is "${nearest(name, [...declared.keys()])}"` : "";
    whole.unnamed().fail(`--param ${name}: the workflow has no such parameter${advice}`);
  }
  const settled = [...declared].map(([name, { at, value: own, choices }]) => {
    const value = given.get(name) ?? own;
    if (value === undefined)
      cannotRun(at.unnamed(), context, `the parameter ${name} has no value; give --param ${name}=VALUE`);
    else if (choices && !choices.includes(value))
      at.unnamed().fail(`the parameter ${name} must be one of ${choices.join(", ")}`);
    return [name, value ?? ""];
  });
  return Object.fromEntries(settled);
}
