import { chmodSync, chownSync, mkdirSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import type { Container } from "../../../model/job/environment-spec.ts";
import { hostfileText, type Launch } from "../../../model/wire/launch.ts";
import { describeError } from "../../../platform/errors.ts";
import { makeDirectorySync } from "../../../platform/os/directories.ts";
import { type Account, withRightsOf } from "../../os/accounts.ts";
import { checkDirectory } from "../processes/programs.ts";
import { writeWithMode } from "../processes/scratch.ts";
import { quoted, Unstartable } from "../processes/unstartable.ts";
import type { Stdio } from "../sessions/stdio.ts";
import { type Mapping, mappingOf } from "../staging/path-map.ts";
import type { Staging } from "../staging/staging.ts";
import { mountPointsBelow, type Pins } from "./pins.ts";

/** Where a container sees the files that are made for its attempt. */
export const INSIDE = {
  top: "/berth",
  scratch: "/berth/scratch",
  hostfile: "/berth/hostfile",
  script: "/berth/script",
  socket: "/berth/socket",
};

const VOLUME_NAME = /^[A-Za-z0-9][\w.-]{0,199}$/;

/** With an `origin`, `source` is that path or its pin. */
export type Mount = Omit<Mapping, "entry"> & { readOnly: boolean };

export interface ContainerExit {
  exitCode: number;
  ranOutOfMemory: boolean;
}

/** The attempt that asks for a container, and the node's directories for it. */
export interface MountContext {
  launch: Launch;
  account: Account | null;
  /** Filled by `layOutFiles`. */
  files: string;
  volumes: string;
  pins: Pins;
  staging?: Staging;
  /** Set if a client can attach to its program. */
  stdio?: Stdio;
  /** Told as soon as the container's program has ended. */
  exited(exit: ContainerExit): void;
}

/** Each path of `INSIDE` is that path under `files`, which stays the launcher's so that nobody can swap its parts. */
export function layOutFiles(files: string, launch: Launch, account: Account | null): void {
  mkdirSync(join(files, INSIDE.top));
  chmodSync(join(files, INSIDE.top), 0o755);
  makeWritable(join(files, INSIDE.scratch), account);
  if (account) chmodSync(files, 0o711);
  const hostfile = hostfileText(launch);
  if (hostfile !== null) writeWithMode(join(files, INSIDE.hostfile), hostfile, 0o644);
  if (launch.payload.script !== undefined) writeWithMode(join(files, INSIDE.script), launch.payload.script, 0o755);
}

export function mountsOf({ volumes = [] }: Container, context: MountContext): Mount[] {
  const { launch, account, files } = context;
  const { cwd } = launch.payload;
  const mounts = [{ source: join(files, INSIDE.top), target: INSIDE.top, readOnly: false }];
  if (cwd !== null && cwd !== "/" && !volumes.some(({ target }) => target === cwd)) {
    withRightsOf(account, () => checkDirectory({ cwd, node: launch.node }));
    mounts.push({ ...hostPath(cwd, context), target: cwd });
  }
  for (const { source, target, optional } of volumes) {
    try {
      if (!source.startsWith("/")) mounts.push({ source: namedVolume(source, context), target, readOnly: false });
      else if (provide(source, optional, account)) mounts.push({ ...hostPath(source, context), target });
    } catch (error) {
      throw new Unstartable(`cannot mount ${quoted(source)} on node ${launch.node}: ${describeError(error)}`);
    }
  }
  return account ? mounts.flatMap((mount) => [mount, ...submountsOf(mount, mounts, context.pins, account)]) : mounts;
}

/**
 * A pinned mount covers one file system, so each that is mounted below it is pinned too, unless another volume covers
 * it. One recursive mount would not do, because a runtime makes only the top of it read-only.
 */
function submountsOf(top: Mount, mounts: Mount[], pins: Pins, account: Account): Mount[] {
  const { origin } = top;
  if (origin === undefined) return [];
  return mountPointsBelow(origin, account).flatMap(({ path, isClosed }) => {
    const target = join(top.target, relative(origin, path));
    if (mappingOf(target, mounts) !== top) return [];
    return { ...(isClosed ? pins.standIn(path) : pins.pin(path, account)), target };
  });
}

/** Whether the path exists now. A missing one is made, unless it is optional. */
function provide(path: string, optional: boolean | undefined, account: Account | null): boolean {
  return withRightsOf(account, () => {
    if (statSync(path, { throwIfNoEntry: false })) return true;
    if (!optional) makeDirectorySync(path);
    return !optional;
  });
}

function hostPath(path: string, { account, pins }: MountContext): Omit<Mount, "target"> {
  return account ? pins.pin(path, account) : { source: path, origin: path, readOnly: false };
}

/** Plain directories, since a runtime's own volumes have one set of names for everyone. */
function namedVolume(name: string, { launch, account, volumes }: MountContext): string {
  if (!VOLUME_NAME.test(name)) throw new Error("it is neither an absolute path nor a volume's name");
  const { unixUser, namesake } = launch.order;
  const path = join(volumes, `@${encodeURIComponent(unixUser ?? "")}${namesake ? `@${namesake}` : ""}`, name);
  makeWritable(path, account);
  return path;
}

/** Without an account the image chooses its user, and the private directory above keeps others out. */
function makeWritable(path: string, account: Account | null): void {
  if (!makeDirectorySync(path, 0o700)) return;
  if (account) chownSync(path, account.uid, account.gid);
  else chmodSync(path, 0o777);
}
