import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Hash } from "../model/base/ids.ts";
import { assert, InputError } from "../model/base/refusal.ts";
import type { UserRecord } from "../model/records/user.ts";
import { sha256 } from "../platform/hash.ts";
import { makeToken, randomSecret } from "../platform/network/tokens.ts";
import { checkBackup, type Restored as RestoredContents, restoreBackup } from "../store/backup/restore.ts";
import { openBlobs } from "../store/blobs/open.ts";
import { openStore, type StoreLocation } from "../store/database/open.ts";
import { DamagedDatabase } from "../store/sqlite/damage.ts";
import { type AcceptedLoss, acceptLoss, rebuildDatabase } from "../store/sqlite/rebuild.ts";
import type { Store } from "../store/store.ts";
import { knownTokens } from "./auth/cluster-tokens.ts";
import { fingerprintOfPem } from "./startup/certificate.ts";
import {
  addKey,
  type ClusterTokens,
  readIfPresent,
  TOKEN_NAMES,
  tokenPath,
  withDataDir,
  writeTokens,
} from "./startup/data-dir.ts";
import { FIRST_ADMINISTRATOR } from "./startup/identity.ts";
import { keyId, SecretsKey, secretsKeyPath } from "./startup/secrets-key.ts";

export interface RestoreOptions {
  file: string;
  dataDir: string;
  database?: string;
  blobs?: string;
  /** Replace the cluster that is there. */
  force: boolean;
}

export interface Access {
  /** Whom admin.token signs in. */
  administrator: string;
  /** The token files that were missing, or were not this cluster's, and are new. */
  newTokenFiles: string[];
  /** Those whose key is not in the data directory. */
  unreadableSecrets: number;
}

export interface Restored extends RestoredContents, Access {
  /** The directory that has the files of a damaged database that was replaced. */
  keptIn?: string;
}

export interface Salvaged extends AcceptedLoss, Access {}

/** Loads a backup while no server runs, and leaves working token files in the data directory. */
export async function restore({ file, dataDir, database, force, ...options }: RestoreOptions): Promise<Restored> {
  // First, since even an empty data directory would be taken for a local cluster, and started as a new one.
  await checkBackup(file);
  return await recover({ dataDir, database }, async () => {
    const blobs = await openBlobs(options.blobs ?? join(dataDir, "blobs"));
    const restoreInto = (directory: string): Promise<RestoredContents> =>
      restoreBackup({ file, dataDir: directory, database, blobs, replace: force });
    try {
      return await restoreInto(dataDir);
    } catch (error) {
      if (!(force && error instanceof DamagedDatabase)) throw error;
      return await rebuildDatabase(dataDir, restoreInto);
    }
  });
}

/** Goes on from what is left of a SQLite database that has lost commits, as if that were a backup. */
export async function salvage(dataDir: string): Promise<Salvaged> {
  if (!existsSync(dataDir)) throw new InputError(`${dataDir} does not exist`);
  return await recover({ dataDir }, () => acceptLoss(dataDir));
}

/** Changes the store with every server kept out, and then lets the administrator in. */
async function recover<T>(location: StoreLocation, change: () => Promise<T>): Promise<T & Access> {
  const { dataDir } = location;
  return withDataDir(dataDir, async () => {
    const changed = await change();
    const store = await openStore(location);
    try {
      const { users, secrets } = await store.load();
      const key = await provideSecretsKey(store, dataDir);
      const unreadableSecrets = secrets.filter((secret) => key.open(secret) === null).length;
      return { ...changed, unreadableSecrets, ...(await provideTokens(store, dataDir, users)) };
    } finally {
      await store.close();
    }
  });
}

/** A backup lacks the key. If that is lost too, the cluster gets another, so that secrets can be set again. */
async function provideSecretsKey(store: Store, dataDir: string): Promise<SecretsKey> {
  const identity = await store.identity();
  assert(identity, "a restored cluster has an identity");
  const key = new SecretsKey(secretsKeyPath(dataDir), identity.secretsKeyId);
  if (key.present()) return key;
  const fresh = randomSecret();
  await addKey(key.path, fresh);
  await store.replaceIdentity({ ...identity, secretsKeyId: keyId(fresh) });
  return key;
}

/**
 * A backup has only the tokens' hashes, so lost files cannot be written again. A new token is made an alias of the
 * old one instead: both work, and when an administrator's token is replaced its aliases go with it.
 */
async function provideTokens(
  store: Store,
  dataDir: string,
  users: UserRecord[],
): Promise<Pick<Access, "administrator" | "newTokenFiles">> {
  const identity = await store.identity();
  const administrators = users.filter((user) => user.admin && !user.disabled);
  const admin = administrators.find((user) => user.name === FIRST_ADMINISTRATOR) ?? administrators[0];
  assert(identity && admin, "a restored cluster has an identity and an administrator");

  const hashes = { admin: admin.tokenHash, join: identity.joinTokenHash, bridge: identity.bridgeTokenHash };
  const tokenAliases: Record<Hash, Hash> = { ...identity.tokenAliases };
  const fresh: Partial<ClusterTokens> = {};
  const newTokenFiles: string[] = [];
  const fingerprint = fingerprintOfPem(identity.certificate);
  const known = knownTokens(identity, fingerprint, await store.tokenSeeds());
  for (const name of TOKEN_NAMES) {
    const path = tokenPath(dataDir, name);
    const present = sha256((await readIfPresent(path))?.trim() ?? "");
    const rotated = name === "admin" ? undefined : known[name];
    if (rotated ? present === sha256(rotated) : (tokenAliases[present] ?? present) === hashes[name]) continue;
    const token = rotated ?? makeToken(name === "admin" ? "user" : name, fingerprint);
    if (!rotated) tokenAliases[sha256(token)] = hashes[name];
    fresh[name] = token;
    newTokenFiles.push(path);
  }
  await store.replaceIdentity({ ...identity, tokenAliases });
  await writeTokens(dataDir, fresh);
  return { administrator: admin.name, newTokenFiles };
}
