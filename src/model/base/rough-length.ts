/** What a field's name, a number and the punctuation take. */
const FIELD_LENGTH = 16;

/** About how long a value is as JSON, found without writing it. */
export function roughLength(value: unknown): number {
  if (typeof value === "string") return value.length + FIELD_LENGTH;
  if (typeof value !== "object" || value === null) return FIELD_LENGTH;
  let length = 0;
  if (Array.isArray(value)) for (const each of value) length += roughLength(each);
  else for (const name in value) length += name.length + roughLength((value as Record<string, unknown>)[name]);
  return length;
}
