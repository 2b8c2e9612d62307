import { posix } from "node:path";
import type { Download } from "./file-spec.ts";

/** A name as a relative path that cannot lead out of a directory. */
export function confined(name: string): string {
  return posix.resolve("/", name).slice(1);
}

/** Two downloads must not be fetched to one place. */
export function downloadContradiction(downloads: Download[] = []): string | undefined {
  const pathsByPlace = new Map<string, string>();
  for (const { path, name = path } of downloads.filter(({ text }) => !text)) {
    const other = pathsByPlace.get(confined(name)) ?? path;
    if (posix.join(other, ".") !== posix.join(path, ".")) {
      const [first, second, place] = [other, path, confined(name) || "."].map((text) => JSON.stringify(text));
      return `the downloads ${first} and ${second} would both come back as ${place}; have the task rename one`;
    }
    pathsByPlace.set(confined(name), path);
  }
  return undefined;
}
