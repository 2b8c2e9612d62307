import { openSync, statSync } from "node:fs";
import { forSystem } from "../../../model/base/raw-text.ts";
import type { Tree } from "../../../platform/bundles/scan.ts";
import type { Destination } from "../../../platform/bundles/unpack.ts";
import { errorCode } from "../../../platform/errors.ts";
import { type NodePath, pathAt } from "../../ipc/file-messages.ts";
import type { Account } from "../../os/accounts.ts";
import { O_PATH } from "../../os/proc.ts";

/**
 * A process that touches a task's files opens what belongs to the launcher, and then becomes the task's account for
 * good. So no link that a task leaves can make it read or write what that account could not.
 */

/** By directory. */
const entered = new Map<string, string>();

/** Call this before `become`. The account can reach the result even if the directories above it are closed. */
export function enter({ directory, name, vouched }: NodePath, account: Account | null): Destination {
  if (!account || !vouched) return { directory, name };
  if (!entered.has(directory)) entered.set(directory, `/proc/self/fd/${openSync(directory, O_PATH)}`);
  return { directory: entered.get(directory) as string, name };
}

/** As `enter`, for a path that is to be read with all that is mounted inside it. */
export function enterTree(top: NodePath, account: Account | null): Tree {
  const reach = (spot: NodePath): string => pathAt(enter(spot, account));
  return { path: reach(top), mounts: top.mounts?.map(({ name, spot }) => ({ name, path: reach(spot) })) };
}

export function become(account: Account | null): void {
  if (!account) return;
  process.setgroups?.(account.groups);
  process.setgid?.(account.gid);
  process.setuid?.(account.uid);
}

export function exists(path: string): boolean {
  try {
    statSync(forSystem(path));
    return true;
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes(errorCode(error))) return false;
    throw error;
  }
}
