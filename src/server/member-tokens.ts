import type { ClusterIdentity } from "../model/stored-state.ts";
import { sha256 } from "../platform/hash.ts";
import { deriveSecret, makeToken, parseToken } from "../platform/tokens.ts";

/**
 * A join token that is good for one node of one fleet. Its secret is a digest of those two names, signed with the
 * cluster's key, so that every server can issue and check it although none is stored.
 */

type Signer = Pick<ClusterIdentity, "privateKey">;

const SUBJECT_LENGTH = 20;

function subjectOf(fleet: string, node: string): string {
  return Buffer.from(sha256(`${fleet} ${node}`), "hex")
    .toString("base64url")
    .slice(0, SUBJECT_LENGTH);
}

function sign({ privateKey }: Signer, subject: string): string {
  return subject + deriveSecret(privateKey, `fleet member ${subject}`).slice(SUBJECT_LENGTH);
}

export function memberToken(identity: Signer, fingerprint: string, fleet: string, node: string): string {
  return makeToken("join", fingerprint, sign(identity, subjectOf(fleet, node)));
}

export function isMemberToken(token: string, identity: Signer): boolean {
  const { kind, secret = "" } = parseToken(token) ?? {};
  // Hashes are compared, so that the time taken says nothing of the signature.
  return kind === "join" && sha256(secret) === sha256(sign(identity, secret.slice(0, SUBJECT_LENGTH)));
}

/** Whether the holder of a token that lets agents in may be this node. The cluster's own join.token may be any. */
export function mayJoinAs(token: string, identity: Signer, fleet: string | undefined, node: string): boolean {
  if (!isMemberToken(token, identity)) return true;
  return fleet !== undefined && parseToken(token)?.secret.slice(0, SUBJECT_LENGTH) === subjectOf(fleet, node);
}
