import type { Hash } from "../../model/ids.ts";
import type { ClusterIdentity } from "../../model/stored-state.ts";
import { sha256 } from "../../platform/hash.ts";
import { deriveSecret, makeToken } from "../../platform/tokens.ts";

/**
 * What a browser holds in place of a user's token. It names that token by its hash, so it dies when that is replaced,
 * and it is signed with the cluster's key, so every server can check it although none is stored. It begins like a
 * user's token, so that whatever keeps those from replicas and logs keeps this from them too.
 */

type Signer = Pick<ClusterIdentity, "privateKey" | "incarnation">;

const SESSION = /^berth\.user\.[\w-]{43}\.([\w-]{43})\.(\d{1,15})$/;

export function sessionToken({ privateKey, incarnation }: Signer, tokenHash: Hash, expiresAtMs: number): string {
  const signature = deriveSecret(privateKey, `session ${incarnation} ${tokenHash} ${expiresAtMs}`);
  return `${makeToken("user", Buffer.from(tokenHash, "hex").toString("base64url"), signature)}.${expiresAtMs}`;
}

export function isSessionToken(token: string): boolean {
  return SESSION.test(token);
}

/** The hash of the token that a session stands in for, if it is genuine and has not run out. */
export function tokenBehindSession(token: string, signer: Signer, nowMs: number): Hash | undefined {
  const [, subject = "", expiry] = SESSION.exec(token) ?? [];
  const tokenHash = Buffer.from(subject, "base64url").toString("hex") as Hash;
  if (!(Number(expiry) > nowMs)) return undefined;
  // Hashes are compared, so that the time taken says nothing of the signature.
  return sha256(token) === sha256(sessionToken(signer, tokenHash, Number(expiry))) ? tokenHash : undefined;
}
