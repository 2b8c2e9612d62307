import { deeper } from "./budget.ts";

/** These need no parser, so a command that only writes a workflow starts without loading one. */

/** Text that renders as `text`, whatever that holds. */
export function escapeTags(text: string): string {
  return text.replace(/\{{2,}/g, '{{="$&"}}');
}

/** A copy of JSON, with each of its strings changed. Keys stay as they are. */
export function mapTexts<T>(value: T, change: (text: string) => string, depth = 0): T {
  if (typeof value === "string") return change(value) as T;
  if (typeof value !== "object" || value === null) return value;
  const changed = (part: unknown): unknown => mapTexts(part, change, deeper(depth));
  if (Array.isArray(value)) return value.map(changed) as T;
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, changed(part)])) as T;
}
