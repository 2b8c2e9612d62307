import type { z } from "zod";
import { explain } from "../../model/base/issues.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { HttpRefusal } from "./errors.ts";

export interface Problem {
  path: readonly PropertyKey[];
  message: string;
}

const PROBLEMS_SHOWN = 5;
const LONGEST_PROBLEM = 300;

const UTF8 = new TextDecoder("utf-8", { fatal: true });

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');

/** Parses a request's body. Its size is checked on the bytes, before any schema can run. */
export function parseJson(bytes: Uint8Array, maxValues = Number.POSITIVE_INFINITY): unknown {
  if (bytes.length === 0) return undefined;
  checkShape(bytes, maxValues);
  try {
    return JSON.parse(UTF8.decode(bytes));
  } catch (error) {
    throw new HttpRefusal("invalid", `the request's body is not JSON: ${(error as Error).message}`);
  }
}

function checkShape(bytes: Uint8Array, maxValues: number): void {
  let depth = 0;
  let values = 1;
  let quoted = false;
  for (let at = 0; at < bytes.length && depth <= LIMITS.nesting && values <= maxValues; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) quoted = !quoted;
    else if (quoted) at += byte === BACKSLASH ? 1 : 0;
    else if (byte === COMMA) values++;
    else if (byte === OPEN_LIST || byte === OPEN_OBJECT) depth++;
    else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) depth--;
  }
  if (depth > LIMITS.nesting)
    throw new HttpRefusal("invalid", `the request is nested more than ${LIMITS.nesting} deep, which is the limit`);
  if (values > maxValues)
    throw new HttpRefusal("too_large", `the request has more than ${maxValues} values, which is the limit`);
}

export function validate<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw invalid(result.error.issues.slice(0, PROBLEMS_SHOWN).map(toProblem), result.error.issues.length);
}

function toProblem(issue: z.core.$ZodIssue): Problem {
  const { path } = issue;
  if (issue.code === "unrecognized_keys") return { path: [...path, issue.keys[0] as string], message: "unknown field" };
  return { path, message: explain(issue) };
}

/** A refusal that names the fields. `details.problems` has the same for programs. */
export function invalid(all: Problem[], total = all.length): HttpRefusal {
  const problems = all.slice(0, PROBLEMS_SHOWN).map(({ path, message }) => ({ path, message }));
  const lines = problems.map(({ path, message }) => (path.length > 0 ? `${fieldName(path)}: ${message}` : message));
  if (total > problems.length) lines.push(`and ${total - problems.length} more`);
  return new HttpRefusal("invalid", lines.map((line) => line.slice(0, LONGEST_PROBLEM)).join("; "), { problems });
}

/** Such as `groups[0].cpus`. A key that is no plain word is quoted, so that it carries no escape to a terminal. */
function fieldName(path: readonly PropertyKey[]): string {
  const steps = path.map((step) =>
    /^[A-Za-z_]\w*$/.test(String(step)) ? `.${String(step)}` : `[${JSON.stringify(step)}]`,
  );
  return steps.join("").replace(/^\./, "");
}
