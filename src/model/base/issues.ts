import type { z } from "zod";
import { formatDuration } from "./quantities.ts";

/** What a schema has against a value, in the same words for a file, a request and a flag. */
export function explain(issue: z.core.$ZodIssue): string {
  if (issue.code === "invalid_key" && issue.issues[0]) return `this name ${explain(issue.issues[0])}`;
  if (issue.code === "invalid_union" && issue.errors.at(-1)?.[0]) {
    return explain(issue.errors.at(-1)?.[0] as z.core.$ZodIssue);
  }
  if (issue.code !== "too_small" && issue.code !== "too_big") return issue.message.replace(/^Invalid input: /, "");
  const [side, limit] = issue.code === "too_small" ? ["least", issue.minimum] : ["most", issue.maximum];
  const relation = issue.inclusive === false ? (side === "least" ? "more than" : "less than") : `at ${side}`;
  const bound = `${relation} ${String(issue.path.at(-1)).endsWith("Ms") ? formatDuration(Number(limit)) : limit}`;
  if (issue.origin !== "string" && issue.origin !== "array") return `must be ${bound}`;
  if (bound === "at least 1") return "must not be empty";
  return `must have ${bound} ${issue.origin === "string" ? "characters" : "entries"}`;
}
