import type { Hash } from "./ids.ts";

/** The tokens that belong to the cluster and to no user. */
export const CLUSTER_TOKENS = ["join", "bridge", "metrics"] as const;

export type ClusterTokenKind = (typeof CLUSTER_TOKENS)[number];

/** A token that has been rotated. Any server derives today's from the seed and the cluster's key. */
export interface RotatedToken {
  name: ClusterTokenKind;
  seed: string;
  atMs: number;
}

/** The credential of a node that an administrator removed, by its hash. It is never taken again. */
export interface RevokedNode {
  name: Hash;
  node: string;
  by: string;
  /** Of the join token of the day, which its machine may still have. */
  joinSeed?: string;
}

/** The last removal of a user of that name. No token's or node's record has a space in its `name`. */
export interface RemovedUser {
  name: `user ${string}`;
  user: string;
  atMs: number;
}

export type CredentialRecord = RotatedToken | RevokedNode | RemovedUser;

/** The seed of each token that is no longer the one that the cluster began with. */
export type TokenSeeds = Partial<Record<ClusterTokenKind, string>>;

export function seedsOf(records: readonly CredentialRecord[]): TokenSeeds {
  return Object.fromEntries(records.flatMap((record) => ("seed" in record ? [[record.name, record.seed]] : [])));
}

/** How many characters of a token for one node say which node. The rest are the signature. */
export const SUBJECT_LENGTH = 20;

/** Which genuine join token an agent has shown. Whether that still lets it in is for the core to say. */
export type JoinProof = { token: "cluster"; seed?: string | undefined } | { token: "node"; subject: string };

/** The sign-ins to the page that a user has ended. Each sign-out drops those that have run out anyway. */
export interface SignOuts {
  /** Each session is signed for one generation, so the next ends them all. */
  generation: number;
  sessions: { id: string; untilMs: number }[];
}

/** How a node's credential is named in events. It opens nothing. */
export function credentialId(secretHash: Hash): string {
  return secretHash.slice(0, 16);
}
