import { posix } from "node:path";
import type { Place } from "../../../platform/bundles/unpack.ts";
import type { Spot } from "./errands.ts";

/** What a task sees at `target` is `source` on the node, or with `entry`, that name in it. */
export interface Window {
  target: string;
  source: string;
  entry?: string;
  /** Where the node has it, if `source` goes with the attempt's container. */
  origin?: string;
}

/** How a task's paths lead to the node's files. */
export interface View {
  cwd: string;
  windows: Window[];
  /** Nothing outside its windows is the node's. */
  confined?: true;
}

export function isWithin(path: string, directory: string): boolean {
  return `${path}/`.startsWith(posix.join(directory, "/"));
}

/** The innermost window that has an absolute path. */
export function windowOf(path: string, windows: Window[]): Window | undefined {
  return windows.filter(({ target }) => isWithin(path, target)).sort((a, b) => b.target.length - a.target.length)[0];
}

export function isReachable(path: string, { cwd, windows, confined }: View): boolean {
  return !confined || windowOf(posix.resolve(cwd, path), windows) !== undefined;
}

export function pathAt({ directory, name }: Place): string {
  return name === "" ? directory : `${directory}/${name}`;
}

/** With `lasting`, one that can still be reached once the attempt has ended. */
export function spotOf(given: string, { cwd, windows }: View, lasting = false): Spot {
  const path = posix.resolve(cwd, given);
  const window = windowOf(path, windows);
  if (window) {
    const name = [window.entry, posix.relative(window.target, path)].filter(Boolean).join("/");
    if (lasting && window.origin) return { directory: window.origin, name, vouched: false };
    return { directory: window.source, name, vouched: true };
  }
  const directory = cwd !== "/" && isWithin(path, cwd) ? cwd : posix.dirname(path);
  return { directory, name: posix.relative(directory, path), vouched: false };
}
