import type { ClusterTokenKind, TokenSeeds } from "../../model/base/credentials.ts";
import { SUBJECT_LENGTH } from "../../model/base/credentials.ts";
import type { ClusterIdentity } from "../../model/records/stored-state.ts";
import { sha256 } from "../../platform/hash.ts";
import { deriveSecret, makeToken, parseToken } from "../../platform/network/tokens.ts";

/** A rotated token follows from its seed and the cluster's key, so that every server can write it to its file. */

export type Signer = Pick<ClusterIdentity, "privateKey">;

function secretOf({ privateKey }: Signer, kind: ClusterTokenKind, seed: string | undefined): string {
  return deriveSecret(privateKey, seed === undefined ? kind : `${kind} ${seed}`);
}

export function metricsToken(identity: Signer, { metrics }: TokenSeeds): string {
  return `berth.metrics.${secretOf(identity, "metrics", metrics)}`;
}

type KnownTokens = Partial<Record<ClusterTokenKind, string>>;

/** Today's tokens, but for the first join and bridge tokens, of which the cluster has only the hashes. */
export function knownTokens(identity: Signer, fingerprint: string, seeds: TokenSeeds): KnownTokens {
  const tokens: KnownTokens = { metrics: metricsToken(identity, seeds) };
  for (const kind of ["join", "bridge"] as const)
    if (seeds[kind] !== undefined) tokens[kind] = makeToken(kind, fingerprint, secretOf(identity, kind, seeds[kind]));
  return tokens;
}

/** Whether it is today's token of that kind. */
export function isClusterToken(
  token: string,
  kind: "join" | "bridge",
  identity: ClusterIdentity,
  seeds: TokenSeeds,
): boolean {
  if (seeds[kind] === undefined) {
    const hash = sha256(token);
    return (identity.tokenAliases?.[hash] ?? hash) === identity[`${kind}TokenHash`];
  }
  // Hashes are compared, so that the time taken says nothing of the secret.
  return sha256(parseToken(token)?.secret ?? "") === sha256(secretOf(identity, kind, seeds[kind]));
}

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
