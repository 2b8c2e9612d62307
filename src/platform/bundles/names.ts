import { posix } from "node:path";

/** A name as a relative path that cannot lead out of a directory. */
export function confined(name: string): string {
  return posix.resolve("/", name).slice(1);
}
