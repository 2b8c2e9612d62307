import { spawnSync } from "node:child_process";
import { type Account, IS_ROOT, SYSTEM_PATH } from "../../os/accounts.ts";
import { quoted, Unstartable } from "../processes/unstartable.ts";

const FOUND_CACHE_MS = 10_000;
const LOOKUP_TIMEOUT_MS = 5_000;

/** Looks accounts up through the system's name service, so that LDAP and the like work. */
export class Accounts {
  private readonly found = new Map<string, { account: Account; atMs: number }>();

  /** Null is the launcher's own account, which an ordinary launcher uses for everyone. */
  accountFor(unixUser: string | null, node: string): Account | null {
    if (unixUser === null || !IS_ROOT) return null;
    let entry = this.found.get(unixUser);
    if (!entry || performance.now() - entry.atMs > FOUND_CACHE_MS) {
      entry = { account: lookUp(unixUser, node), atMs: performance.now() };
      this.found.set(unixUser, entry);
    }
    return entry.account.uid === 0 ? null : entry.account;
  }

  /** Whether tasks have run under that id, which is neither `account`'s nor root's. */
  isOtherUser(uid: number, account: Account | null): boolean {
    return uid !== 0 && uid !== account?.uid && [...this.found.values()].some((entry) => entry.account.uid === uid);
  }
}

function lookUp(name: string, node: string): Account {
  const ask = (program: string, ...args: string[]): string =>
    spawnSync(program, [...args, "--", name], {
      encoding: "utf8",
      timeout: LOOKUP_TIMEOUT_MS,
      env: { PATH: SYSTEM_PATH },
    }).stdout?.trim() ?? "";
  const [entryName, , uid, gid, , home] = ask("getent", "passwd").split(":");
  const groups = entryName === name ? ask("id", "-G") : "";
  if (!uid || !gid || !groups) {
    throw new Unstartable(
      `node ${node} has no account ${quoted(name)} to run the task as; create it there, or give the user another with --unix-user`,
    );
  }
  return { name, uid: Number(uid), gid: Number(gid), groups: groups.split(" ").map(Number), home: home || "/" };
}
