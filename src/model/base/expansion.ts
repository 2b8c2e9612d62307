import { LIMITS } from "./limits.ts";
import { formatSize } from "./quantities.ts";
import { InputError } from "./refusal.ts";

/** Lengths here count characters, which is never more than the bytes. So nothing is refused that Linux would take. */

export interface Bound {
  /** What is being expanded, for the message. */
  what: string;
  most: number;
}

export const AN_ARGUMENT: Bound = { what: "an argument", most: LIMITS.argumentBytes };
export const A_PATH: Bound = { what: "a file's path", most: LIMITS.pathBytes };

export function tooLong({ what, most }: Bound): InputError {
  return new InputError(`${what} would be longer than the limit of ${formatSize(most)}; pass long values in a file`);
}

/** Like `text.replace`, but it throws before it builds a result that is too long. */
export function expandWithin(
  bound: Bound,
  text: string,
  pattern: RegExp,
  replace: (match: string, ...groups: string[]) => string,
): string {
  let inserted = 0;
  const result = text.replace(pattern, (match: string, first: string, second: string) => {
    const value = replace(match, first, second);
    inserted += value.length;
    if (inserted > bound.most) throw tooLong(bound);
    return value;
  });
  if (inserted > 0 && result.length > bound.most) throw tooLong(bound);
  return result;
}
