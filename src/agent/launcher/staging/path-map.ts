import { posix } from "node:path";
import { type NodePath, pathAt } from "../../ipc/file-messages.ts";

/** What a task sees at `target` is `source` on the node, or with `entry`, that name in it. */
export interface Mapping {
  target: string;
  source: string;
  entry?: string;
  /** Set for a path of the node that the job chose. Any other mapping lies in a private directory of the launcher's. */
  origin?: string;
}

/** How a task's paths map to the node's. */
export interface PathMap {
  cwd: string;
  mappings: Mapping[];
  /** The task sees none of the node's files outside its mappings. */
  confined?: true;
  /** Its program runs as a user who will not own its uploads, and is not root. */
  hasOtherUser?: boolean;
}

export function isWithin(path: string, directory: string): boolean {
  return `${path}/`.startsWith(posix.join(directory, "/"));
}

/** The innermost mapping that covers an absolute path. */
export function mappingOf(path: string, mappings: Mapping[]): Mapping | undefined {
  return mappings.filter(({ target }) => isWithin(path, target)).sort((a, b) => b.target.length - a.target.length)[0];
}

export function isReachable(path: string, { cwd, mappings, confined }: PathMap): boolean {
  return !confined || mappingOf(posix.resolve(cwd, path), mappings) !== undefined;
}

/** A pinned `source` would not do: it lacks the file systems below it, and goes with its container. */
export function nodePathOf(given: string, { cwd, mappings }: PathMap): NodePath {
  const path = posix.resolve(cwd, given);
  const mapping = mappingOf(path, mappings);
  if (mapping) {
    const name = [mapping.entry, posix.relative(mapping.target, path)].filter(Boolean).join("/");
    if (mapping.origin) return { directory: mapping.origin, name, vouched: false };
    return { directory: mapping.source, name, vouched: true };
  }
  const directory = cwd !== "/" && isWithin(path, cwd) ? cwd : posix.dirname(path);
  return { directory, name: posix.relative(directory, path), vouched: false };
}

/** The node's path for a download, with those of the mappings that are mounted inside it. */
export function nodePathWithMounts(given: string, paths: PathMap, mounted: Mapping[]): NodePath {
  const path = posix.resolve(paths.cwd, given);
  const top = nodePathOf(path, paths);
  const mounts = mounted
    .filter(({ target }) => isWithin(target, path))
    .map(({ target }) => ({ name: posix.relative(path, target), spot: nodePathOf(target, paths) }))
    .filter(({ name, spot }) => pathAt(spot) !== pathAt({ directory: pathAt(top), name }))
    .sort((a, b) => b.name.length - a.name.length);
  return mounts.length > 0 ? { ...top, mounts } : top;
}
