import { spawnSync } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { constants } from "node:os";
import { getSystemErrorName } from "node:util";
import { loadLibc } from "./libc.ts";

export interface Lock {
  release(): void;
}

const LOCK_EX = 2;
const LOCK_NB = 4;

/**
 * Takes an exclusive lock on a file, which it creates, or returns undefined if the lock is held. The kernel frees it
 * when the process dies, and children do not inherit it. Never delete the file: two could then lock one path.
 */
export function tryLock(path: string): Lock | undefined {
  const fd = openSync(path, "a", 0o600);
  let held = false;
  try {
    held = flock(fd, path);
  } finally {
    if (!held) closeSync(fd);
  }
  if (!held) return undefined;
  return {
    release(): void {
      if (held) closeSync(fd);
      held = false;
    },
  };
}

function flock(fd: number, path: string): boolean {
  const libc = loadLibc();
  if (!libc) return flockByProgram(fd, path);
  if (libc.library.func("int flock(int, int)")(fd, LOCK_EX | LOCK_NB) === 0) return true;
  const errno = libc.koffi.errno();
  if (errno === constants.errno.EWOULDBLOCK) return false;
  throw new Error(`cannot lock ${path} (${getSystemErrorName(-errno)}): use a directory on a local file system`);
}

/** The lock belongs to the open file, which is shared with the program and outlives it. */
function flockByProgram(fd: number, path: string): boolean {
  const { status } = spawnSync("flock", ["-n", "3"], { stdio: ["ignore", "ignore", "ignore", fd] });
  if (status === 0 || status === 1) return status === 0;
  throw new Error(`cannot lock ${path}: neither the koffi package nor the flock program works here`);
}
