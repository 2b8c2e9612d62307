import type { Field } from "../syntax/field.ts";
import { each, ignored, type Table } from "../syntax/table.ts";

/** Ways to fill the tables of Argo's and Kubernetes's many fields. */

export const kubernetesOnly = (names: string): Table<unknown> => each(names, ignored("it is for Kubernetes"));

/** The members of a list of `{name: …}`. */
export function byName(list: Field | undefined): Map<string, Field> {
  const members = new Map<string, Field>();
  for (const member of list?.items() ?? []) {
    const name = member.required("name").text();
    if (name in Object.prototype) member.fail(`${name} is a reserved name`);
    const earlier = members.get(name);
    if (earlier) member.fail(`${name} is already on line ${earlier.line}; keep one`);
    members.set(name, member);
  }
  return members;
}

export function namedRecord<T>(list: Field, read: (member: Field) => T): Record<string, T> {
  return Object.fromEntries([...byName(list)].map(([name, member]) => [name, read(member)]));
}

export const texts = (list: Field): string[] => list.items().map((item) => item.text());

/** One of Kubernetes's words, in its own case. */
export function oneOf<T>(field: Field, values: Record<string, T>): T {
  const word = field.text().trim();
  if (Object.hasOwn(values, word)) return values[word] as T;
  return field.fail(`${JSON.stringify(word)} is not one of ${Object.keys(values).join(", ")}`);
}
