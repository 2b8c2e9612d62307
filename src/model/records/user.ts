import type { SignOuts } from "../base/credentials.ts";
import type { Hash } from "../base/ids.ts";
import type { Allowance } from "../reservation/spec.ts";

export interface UserRecord {
  name: string;
  admin: boolean;
  groups: string[];
  /** The account under which a root agent runs this user's tasks. Null: the agent's own. */
  unixUser: string | null;
  tokenHash: Hash;
  allowance: Allowance | null;
  disabled?: true;
  /** Where the history stood then. What came earlier under this name was another person's. */
  added?: { seq: number; lastJob: number };
  /** A user of this name had been removed before. */
  namesake?: true;
  /** When it was added or last changed. A restore goes by this to tell which of two records is the later. */
  changedAtMs?: number;
  signOuts?: SignOuts;
}

/** One of a user's secrets. The core carries it but cannot read it. */
export interface SecretRecord {
  user: string;
  name: string;
  sealed: string;
  setAtMs: number;
}
