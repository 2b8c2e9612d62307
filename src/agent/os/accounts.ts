import { userInfo } from "node:os";
import { orUndefined } from "../../platform/errors.ts";

export interface Account {
  name: string;
  uid: number;
  gid: number;
  groups: number[];
  home: string;
}

export const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

export const IS_ROOT = process.getuid?.() === 0;

export function ownIdentity(): { name: string; home: string } {
  // Containers often run under an id that has no account.
  const { username = String(process.getuid?.()), homedir = "/" } = orUndefined(() => userInfo()) ?? {};
  return { name: username, home: process.env.HOME ?? homedir };
}

/** Runs `action` with an account's rights over files. The real id stays root's, so the account cannot signal us. */
export function withRightsOf<T>(account: Account | null, action: () => T): T {
  if (!account) return action();
  const [gid, groups] = [process.getegid?.() ?? 0, process.getgroups?.() ?? []];
  try {
    process.setgroups?.(account.groups);
    process.setegid?.(account.gid);
    process.seteuid?.(account.uid);
    return action();
  } finally {
    process.seteuid?.(0);
    process.setegid?.(gid);
    process.setgroups?.(groups);
  }
}
