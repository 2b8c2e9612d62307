import type { z } from "zod";
import { explain } from "../../model/base/issues.ts";
import type { Field } from "./field.ts";
import { nearest } from "./nearest.ts";

/** A format is a table: for each field's name, what that field adds to the result, if anything. */
export type Table<T> = Record<string, (field: Field) => Partial<T> | undefined>;

/** Where each property came from. A symbol survives spreading, and a schema leaves it out of what it returns. */
const ORIGINS = Symbol("origins");

type Traced = { [ORIGINS]?: Record<string, Field>; [key: PropertyKey]: unknown };

/** Adds what `field` says to `result`. Two fields that set the same thing are an error. */
export function include<T>(result: Partial<T>, addition: Partial<T>, field: Field): Partial<T> {
  const target = result as Traced;
  const origins = { ...target[ORIGINS] };
  for (const [key, value] of Object.entries(addition)) {
    if (value === undefined) continue;
    const origin = (addition as Traced)[ORIGINS]?.[key] ?? field;
    const earlier = origins[key];
    if (earlier) origin.fail(`${earlier.name} on line ${earlier.line} sets the same thing; keep one`);
    target[key] = value;
    origins[key] = origin;
  }
  target[ORIGINS] = origins;
  return result;
}

/** Reads a mapping by its table. A field without a value counts as left out. */
export function readFields<T>(mapping: Field, table: Table<T>): Partial<T> {
  const result: Partial<T> = {};
  for (const field of mapping.entries()) {
    const read = Object.hasOwn(table, field.name) ? table[field.name] : undefined;
    if (!read) {
      const meant = nearest(field.name, Object.keys(table));
      return field.unnamed().fail(`unknown field ${JSON.stringify(field.name)}; the nearest known one is "${meant}"`);
    }
    if (field.kind !== "empty") include(result, read(field) ?? {}, field);
  }
  return result;
}

/** Reads only the fields that the table lists, and leaves the others to the caller. */
export function readListed<T>(mapping: Field, table: Table<T>): Partial<T> {
  const listed = mapping.keeping((name) => Object.hasOwn(table, name));
  return readFields(listed, table);
}

export type Reader = (field: Field) => undefined;

/** Fields that are all read alike. `names` has spaces between them. */
export const each = (names: string, read: Reader): Table<unknown> =>
  Object.fromEntries(names.split(" ").map((name) => [name, read]));

/** For fields that are read elsewhere, or that only describe. */
export const accepted = (names: string): Table<unknown> => each(names, () => undefined);

/** Fields that hold text, and set the property of their own name. */
export function textFields<const Name extends string>(...names: Name[]): Table<Record<Name, string>> {
  return Object.fromEntries(names.map((name) => [name, (field) => ({ [name]: field.text() }) as Record<Name, string>]));
}

/** For a field that changes nothing here. */
export function ignored(reason: string): Reader {
  return (field) => void field.warn(`ignored: ${reason}`);
}

/** For a field whose loss would change the result, unless it is switched off or lists nothing. */
export function unsupported(reason: string): Reader {
  return (field) =>
    field.asBoolean() === false || !field.items().length ? undefined : field.fail(`not supported: ${reason}`);
}

/** The field that gave the part of `value` at `path`, or the closest one around it. */
export function originOf(value: unknown, path: readonly PropertyKey[], whole: Field): Field {
  let field = whole;
  let part = value as Traced | undefined;
  for (const key of path) {
    if (typeof key === "symbol") break;
    field = part?.[ORIGINS]?.[key] ?? field.child(key) ?? field;
    part = part?.[key] as Traced | undefined;
  }
  return field;
}

/** Checks what was read from `whole` against the model's schema, so that a file and the API have the same rules. */
export function validate<T>(schema: z.ZodType<T>, value: unknown, whole: Field): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const issue = result.error.issues[0] as z.core.$ZodIssue;
  return originOf(value, issue.path, whole).fail(explain(issue));
}
