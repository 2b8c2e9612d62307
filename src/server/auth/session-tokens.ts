import type { Hash } from "../../model/base/ids.ts";
import type { ClusterIdentity } from "../../model/records/stored-state.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { sha256 } from "../../platform/hash.ts";
import { deriveSecret, makeToken } from "../../platform/network/tokens.ts";

/**
 * What a browser holds in place of a user's token. It names that token by its hash, so it dies when that is replaced,
 * and it is signed with the cluster's key, so every server can check it although none is stored. It begins like a
 * user's token, so that whatever keeps those from replicas and logs keeps this from them too.
 */

type Signer = Pick<ClusterIdentity, "privateKey" | "incarnation">;

export interface SignIn {
  tokenHash: Hash;
  untilMs: number;
  /** Of its user's `signOuts`. */
  generation: number;
  id: string;
}

const SESSION = /^berth\.user\.[\w-]{43}\.([\w-]{43})\.(\d{1,15})\.(\d{1,15})\.([\w-]{1,43})$/;

export function sessionToken({ privateKey, incarnation }: Signer, signIn: SignIn): string {
  const { tokenHash, untilMs, generation, id } = signIn;
  const terms = `${untilMs}.${generation}.${id}`;
  const signature = deriveSecret(privateKey, `session ${incarnation} ${tokenHash} ${terms}`);
  return `${makeToken("user", Buffer.from(tokenHash, "hex").toString("base64url"), signature)}.${terms}`;
}

/** By its form alone. */
export function isSessionToken(token: string): boolean {
  return SESSION.test(token);
}

/** Undefined unless the token is a genuine session, though maybe one that has ended. */
export function readSession(token: string, signer: Signer): SignIn | undefined {
  const [, subject = "", untilMs, generation, id] = SESSION.exec(token) ?? [];
  if (id === undefined) return undefined;
  const tokenHash = Buffer.from(subject, "base64url").toString("hex") as Hash;
  const signIn = { tokenHash, untilMs: Number(untilMs), generation: Number(generation), id };
  // Hashes are compared, so that the time taken says nothing of the signature.
  return sha256(token) === sha256(sessionToken(signer, signIn)) ? signIn : undefined;
}

/** Why it has ended, if it has. */
export function whySessionEnded(
  signIn: SignIn,
  { signOuts }: Pick<UserRecord, "signOuts">,
  nowMs: number,
): string | undefined {
  const { generation = 0, sessions = [] } = signOuts ?? {};
  if (signIn.untilMs <= nowMs) return "this session has run out; sign in again";
  if (sessions.some(({ id }) => id === signIn.id)) return "this session has been signed out; sign in again";
  return signIn.generation === generation ? undefined : "this session ended when its account changed; sign in again";
}
