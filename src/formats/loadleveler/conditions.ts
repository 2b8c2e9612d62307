import { LIMITS } from "../../model/base/limits.ts";
import type { Call } from "../../model/workflow/spec.ts";
import { fail } from "../batch/values.ts";

const CODES: Record<string, number> = { CC_REMOVED: 1001, CC_NOTRUN: 1002 };
const COMPARISON = /([A-Za-z_][\w.]*|\d+)\s*(==|!=|<=|>=|<|>)\s*(-?\d{1,9}\b|CC_REMOVED\b|CC_NOTRUN\b)/gi;

/** A step that did not succeed and has one of these codes was stopped, or never started. */
const STOPPED = "['', '0', '137', '143']";

function completionCode(name: string): string {
  const step = `steps['${name}']`;
  const failure = `(${step}.exitCode ?? '') in ${STOPPED} ? ${CODES.CC_REMOVED} : asInt(${step}.exitCode)`;
  return `(${step}.status == 'Succeeded' ? 0 : ${step}.status in ['Skipped', 'Omitted'] ? ${CODES.CC_NOTRUN} : (${failure}))`;
}

/** `skeleton` has an x for each comparison. */
function isWellFormed(skeleton: string): boolean {
  let rest = skeleton.replace(/\s+/g, "");
  for (let depth = 0; depth < LIMITS.nesting && rest !== "x"; depth++) {
    rest = rest.replace(/x(?:(?:&&|\|\|)x)+/g, "x").replaceAll("(x)", "x");
  }
  return rest === "x";
}

/** `earlier` has the workflow's name for each step before this one. */
export function parseDependency(text: string, earlier: ReadonlyMap<string, string>): Pick<Call, "depends" | "when"> {
  if (/[^&|()\s]/.test(text.replace(COMPARISON, "")) || !isWellFormed(text.replace(COMPARISON, "x"))) {
    fail("write it like (build == 0) && (check != CC_NOTRUN)");
  }
  const nameOf = (step: string): string => earlier.get(step) ?? fail(`no earlier step is called ${step}`);
  const comparisons = [...text.matchAll(COMPARISON)];
  if (comparisons.every(([, , operator, value]) => value === "0" && (operator === "==" || operator === "!="))) {
    const outcome = (_: string, step: string, operator: string): string =>
      `${operator === "==" ? "" : "!"}${nameOf(step)}.Succeeded`;
    return { depends: text.replace(COMPARISON, outcome) };
  }
  const names = new Set(comparisons.map(([, step = ""]) => nameOf(step)));
  const comparison = (_: string, step: string, operator: string, value: string): string =>
    `${completionCode(nameOf(step))} ${operator} ${CODES[value.toUpperCase()] ?? Number(value)}`;
  return {
    // Each must have ended, in whatever way.
    depends: [...names].map((name) => `(${name} || !${name})`).join(" && "),
    when: `{{=${text.replace(COMPARISON, comparison)} }}`,
  };
}
