import { firstFew } from "../../wording/values.ts";

/** What a directory holds that its bundle does not. Names are relative to the directory. */
export interface Omissions {
  /** What ignore files left behind, and `.git`. A directory's name ends in `/`. */
  ignored: string[];
  special: { name: string; kind: "pipe" | "socket" | "device" }[];
  /** Symbolic links that are sent without what they point to. */
  links: { name: string; target: string }[];
}

const MOST_NAMED = 10;

const list = (names: string[]): string => firstFew(names, MOST_NAMED, ", ");

/** A sentence for each kind of omission that there is. `remedy` is how the caller sends ignored files. */
export function describeOmissions(path: string, { ignored, special, links }: Omissions, remedy: string): string[] {
  // A `.env` at the top matters more than each `__pycache__` below.
  const depth = (name: string): number => name.replace(/\/$/, "").split("/").length;
  const outermost = ignored.toSorted((a, b) => depth(a) - depth(b));
  const kinds = special.map(({ name, kind }) => `${name} (a ${kind})`);
  const arrows = links.map(({ name, target }) => `${name} -> ${target}`);
  return [
    ignored.length > 0 && `ignored files in ${path} stay behind: ${list(outermost)}; ${remedy} sends them`,
    special.length > 0 && `special files in ${path} cannot be sent: ${list(kinds)}`,
    links.length > 0 && `links in ${path} are sent without what they point to: ${list(arrows)}`,
  ].filter((sentence) => sentence !== false);
}
