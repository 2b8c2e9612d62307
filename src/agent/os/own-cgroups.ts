import { readdirSync, readFileSync, rmdirSync } from "node:fs";
import { join, relative } from "node:path";
import { orUndefined, succeeds } from "../../platform/errors.ts";
import { makeDirectorySync } from "../../platform/os/directories.ts";

/** A cgroup's directory, and the top of the hierarchy as far as it is mounted. */
export interface CgroupLocation {
  version: 1 | 2;
  directory: string;
  mountPoint: string;
}

/** A control file's text, or nothing where there is no such file. */
export function readControl(directory: string, name: string): string {
  return orUndefined(() => readFileSync(join(directory, name), "utf8").trim()) ?? "";
}

/** This process's cgroup for one controller: in its v1 hierarchy if it has one, or else in the unified one. */
export function ownCgroup(
  controller: "memory" | "cpu" | "devices",
  procSelf = "/proc/self",
): CgroupLocation | undefined {
  const memberships = readControl(procSelf, "cgroup")
    .split("\n")
    .map((line) => /^\d+:([^:]*):(.*)$/.exec(line) ?? []);
  const v1 = memberships.find(([, controllers]) => controllers?.split(",").includes(controller));
  const path = (v1 ?? memberships.find(([, controllers]) => controllers === ""))?.[2];
  if (path === undefined) return undefined;

  for (const line of readControl(procSelf, "mountinfo").split("\n")) {
    const [mount = "", source = ""] = line.split(" - ");
    const [, , , root, mountPoint] = mount.split(" ");
    const [type, , options = ""] = source.split(" ");
    const matches = v1 ? type === "cgroup" && options.split(",").includes(controller) : type === "cgroup2";
    if (!matches || !root || !mountPoint) continue;
    const below = relative(root, path);
    if (!below.startsWith("..")) return { version: v1 ? 1 : 2, directory: join(mountPoint, below), mountPoint };
  }
  return undefined;
}

/** Whether this process may make cgroups with that prefix in `parent`. */
export function canMakeCgroups(parent: string, prefix: string): boolean {
  return succeeds(() => {
    makeDirectorySync(join(parent, `${prefix}probe`));
    rmdirSync(join(parent, `${prefix}probe`));
  });
}

/** One in which a process is still dying stays, and the next launcher tries again. */
export function removeCgroups(parent: string, prefix: string): void {
  const names = orUndefined(() => readdirSync(parent)) ?? [];
  for (const name of names) if (name.startsWith(prefix)) succeeds(() => rmdirSync(join(parent, name)));
}
