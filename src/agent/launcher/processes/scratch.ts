import { chmodSync, chownSync, mkdtempSync, readdirSync, rmdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { describeError, orUndefined, succeeds } from "../../../platform/errors.ts";
import { namePrefix } from "../../ipc/data-directory.ts";
import { type Account, IS_ROOT, SYSTEM_PATH } from "../../os/accounts.ts";
import type { Spawner } from "./spawner.ts";
import { Unstartable } from "./unstartable.ts";
import { SHELL } from "./wrapper.ts";

/** `rm` cannot be led astray by a link that is swapped in under it, and does not hold up the launcher. */
const REMOVE = IS_ROOT ? 'exec rm -rf -- "$1"' : 'rm -rf -- "$1" || { chmod -R u+rwx -- "$1"; rm -rf -- "$1"; }';

/** Whatever the launcher's umask. */
export function writeWithMode(path: string, content: string | Buffer, mode: number): void {
  writeFileSync(path, content);
  chmodSync(path, mode);
}

/** Temporary directories for tasks. They lie outside the data directory, which other accounts cannot enter. */
export class Scratch {
  private readonly parent = resolve(tmpdir());
  private readonly prefix: string;

  constructor(
    nodeKey: number,
    private readonly spawner: Spawner,
  ) {
    this.prefix = namePrefix(nodeKey);
  }

  /** `fill` runs while the directory is still the launcher's alone. */
  create(account: Account | null, fill?: (directory: string) => void, parent = this.parent): string {
    let directory: string | undefined;
    try {
      directory = mkdtempSync(join(parent, this.prefix));
      fill?.(directory);
      if (account) chownSync(directory, account.uid, account.gid);
      return directory;
    } catch (error) {
      if (directory) this.remove(directory);
      throw new Unstartable(`cannot make a scratch directory in ${this.parent}: ${describeError(error)}`);
    }
  }

  remove(directory: string): void {
    if (succeeds(() => rmdirSync(directory))) return;
    const argv = ["sh", "-c", REMOVE, "berth", directory];
    const ignore = (): void => undefined;
    const plan = { file: SHELL, argv, env: [`PATH=${SYSTEM_PATH}`], cwd: "/", pipeOwner: null };
    this.spawner.spawn(plan, { output: ignore, gone: ignore, failed: ignore });
  }

  removeLeftovers(kept: ReadonlySet<string>): void {
    // Without a temporary directory there is nothing to remove.
    for (const entry of orUndefined(() => readdirSync(this.parent, { withFileTypes: true })) ?? []) {
      const path = join(this.parent, entry.name);
      if (entry.isDirectory() && entry.name.startsWith(this.prefix) && !kept.has(path)) this.remove(path);
    }
  }
}
