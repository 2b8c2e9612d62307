import { SUBJECT_LENGTH } from "../../model/base/credentials.ts";
import { sha256 } from "../../platform/hash.ts";
import { deriveSecret, makeToken, parseToken } from "../../platform/network/tokens.ts";
import type { Signer } from "./cluster-tokens.ts";

/**
 * A join token that is good for one node, once. Its secret is the subject that the core gives for that name, signed
 * with the cluster's key, so that every server can issue and check it although none is stored.
 */

function sign({ privateKey }: Signer, subject: string): string {
  return subject + deriveSecret(privateKey, `fleet member ${subject}`).slice(SUBJECT_LENGTH);
}

export function nodeToken(identity: Signer, fingerprint: string, subject: string): string {
  return makeToken("join", fingerprint, sign(identity, subject));
}

/** Undefined unless the cluster issued that token for one node. */
export function subjectOf(token: string, identity: Signer): string | undefined {
  const { kind, secret = "" } = parseToken(token) ?? {};
  const subject = secret.slice(0, SUBJECT_LENGTH);
  // Hashes are compared, so that the time taken says nothing of the signature.
  return kind === "join" && sha256(secret) === sha256(sign(identity, subject)) ? subject : undefined;
}
