import { spawnSync } from "node:child_process";
import {
  closeSync,
  existsSync,
  fstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmdirSync,
  statSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { errorCode } from "../../../platform/errors.ts";
import { makeDirectorySync } from "../../../platform/os/directories.ts";
import { type Account, SYSTEM_PATH, withRightsOf } from "../../os/accounts.ts";
import { O_PATH } from "../../os/proc.ts";
import { become, SHELL } from "../processes/wrapper.ts";
import { isWithin } from "../staging/path-map.ts";

const TIMEOUT_MS = 10_000;

/** Not in the data directory or /tmp: whoever deleted those under a mount would delete a user's files. */
const PARENT = "/run";

export interface Pin {
  source: string;
  /** The real path that it stands for. */
  origin: string;
  readOnly: boolean;
}

/**
 * A root runtime mounts whatever a path means when it looks, and its owner can swap in a link after any check. So the
 * path is opened once, with the account's rights, and what was opened is bound where only root can reach it.
 */
export class Pins {
  private readonly directory: string;
  private made = 0;

  constructor(container: string) {
    this.directory = join(PARENT, container);
  }

  pin(path: string, account: Account): Pin {
    const fd = withRightsOf(account, () => openSync(path, O_PATH));
    try {
      const opened = fstatSync(fd);
      // Through /proc/self, a path leads to the launcher's own open files without passing their directories.
      const realPath = readlinkSync(`/proc/self/fd/${fd}`);
      const reached = withRightsOf(account, () => statSync(realPath));
      if (reached.ino !== opened.ino || reached.dev !== opened.dev) throw new Error("it was moved meanwhile");

      const source = join(this.directory, String(++this.made));
      makeDirectorySync(opened.isDirectory() ? source : this.directory, 0o700);
      if (!opened.isDirectory()) writeFileSync(source, "");
      const problem = run(["mount", "--no-canonicalize", "--bind", "--make-private", "/proc/self/fd/3", source], fd);
      if (problem !== null) throw new Error(problem);
      // The runtime makes mount points and working directories as root, also inside a volume.
      const readOnly = run([...become(account), SHELL, "-c", "test -w /proc/self/fd/3"], fd) !== null;
      return { source, origin: realPath, readOnly };
    } finally {
      closeSync(fd);
    }
  }

  /** A directory that only root can enter, so that what cannot be pinned is refused instead of looking empty. */
  standIn(origin: string): Pin {
    const source = join(this.directory, String(++this.made));
    makeDirectorySync(source, 0o700);
    return { source, origin, readOnly: true };
  }

  /** Nothing here is recursive, so a mount that will not go keeps its files. */
  release(): void {
    if (!existsSync(this.directory)) return;
    for (const entry of readdirSync(this.directory, { withFileTypes: true })) {
      const path = join(this.directory, entry.name);
      run(["umount", "--no-canonicalize", "--lazy", path]);
      if (entry.isDirectory()) rmdirSync(path);
      else unlinkSync(path);
    }
    rmdirSync(this.directory);
  }
}

/** Null for a success, or else what went wrong. The program gets `fd` as its descriptor 3. */
function run([program = "", ...args]: string[], fd?: number): string | null {
  const { status, stderr, error } = spawnSync(program, args, {
    stdio: ["ignore", "ignore", "pipe", fd ?? "ignore"],
    env: { PATH: SYSTEM_PATH },
    encoding: "utf8",
    timeout: TIMEOUT_MS,
  });
  return status === 0 ? null : (error?.message ?? stderr.trim());
}

interface MountPoint {
  path: string;
  /** The file system itself refuses the account, as another's FUSE mount does, or it is broken. */
  isClosed: boolean;
}

function allMountPoints(): string[] {
  const unescaped = (path: string): string =>
    path.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
  const lines = readFileSync("/proc/self/mountinfo", "utf8").trimEnd().split("\n");
  return [...new Set(lines.map((line) => unescaped(line.split(" ")[4] ?? "")))];
}

/** The code of the error that the account gets for looking at a path, if any. */
function obstacle(path: string, account: Account): string | undefined {
  try {
    withRightsOf(account, () => statSync(path));
    return undefined;
  } catch (error) {
    return errorCode(error);
  }
}

/** Outermost first. One that a later mount hides is left out, as is one in a directory that the account cannot enter. */
export function mountPointsBelow(realPath: string, account: Account): MountPoint[] {
  return allMountPoints()
    .filter((path) => path !== realPath && isWithin(path, realPath) && !obstacle(`${dirname(path)}/.`, account))
    .sort()
    .flatMap((path) => {
      const code = obstacle(path, account);
      return code === "ENOENT" ? [] : { path, isClosed: code !== undefined };
    });
}
