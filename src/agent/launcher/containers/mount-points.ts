import { readFileSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode } from "../../../platform/errors.ts";
import { type Account, withRightsOf } from "../../os/accounts.ts";
import { isWithin } from "../staging/path-map.ts";

export interface MountPoint {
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
