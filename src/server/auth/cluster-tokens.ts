import type { ClusterTokenKind, TokenSeeds } from "../../model/base/credentials.ts";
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

/** Today's tokens, but for the first join and bridge tokens, of which the cluster has only the hashes. */
export function knownTokens(
  identity: Signer,
  fingerprint: string,
  seeds: TokenSeeds,
): Partial<Record<ClusterTokenKind, string>> {
  const tokens: Partial<Record<ClusterTokenKind, string>> = { metrics: metricsToken(identity, seeds) };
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
