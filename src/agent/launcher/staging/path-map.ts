import { posix } from "node:path";
import type { Place } from "../../../platform/bundles/unpack.ts";
import type { Spot } from "../../ipc/file-messages.ts";

/** What a task sees at `target` is `source` on the node, or with `entry`, that name in it. */
export interface Window {
  target: string;
  source: string;
  entry?: string;
  /** Set for a path of the node that the job chose. Any other window lies in a private directory of the launcher's. */
  origin?: string;
}

/** How a task's paths lead to the node's files. */
export interface View {
  cwd: string;
  windows: Window[];
  /** Nothing outside its windows is the node's. */
  confined?: true;
  /** Its program runs as a user who will not own its uploads, and is not root. */
  hasOtherUser?: boolean;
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

/** A pinned `source` would not do: it lacks the file systems below it, and goes with its container. */
export function spotOf(given: string, { cwd, windows }: View): Spot {
  const path = posix.resolve(cwd, given);
  const window = windowOf(path, windows);
  if (window) {
    const name = [window.entry, posix.relative(window.target, path)].filter(Boolean).join("/");
    if (window.origin) return { directory: window.origin, name, vouched: false };
    return { directory: window.source, name, vouched: true };
  }
  const directory = cwd !== "/" && isWithin(path, cwd) ? cwd : posix.dirname(path);
  return { directory, name: posix.relative(directory, path), vouched: false };
}

/** The spot of a download, with those of the windows that are mounted inside it. */
export function spotWithMounts(given: string, view: View, mounted: Window[]): Spot {
  const path = posix.resolve(view.cwd, given);
  const top = spotOf(path, view);
  const mounts = mounted
    .filter(({ target }) => isWithin(target, path))
    .map(({ target }) => ({ name: posix.relative(path, target), spot: spotOf(target, view) }))
    .filter(({ name, spot }) => pathAt(spot) !== pathAt({ directory: pathAt(top), name }))
    .sort((a, b) => b.name.length - a.name.length);
  return mounts.length > 0 ? { ...top, mounts } : top;
}
