import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Log } from "../../model/base/host.ts";
import { assert } from "../../model/base/refusal.ts";
import type { ClusterIdentity } from "../../model/records/stored-state.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { sha256 } from "../../platform/hash.ts";
import { makeToken, randomSecret } from "../../platform/network/tokens.ts";
import type { Store } from "../../store/store.ts";
import { fingerprintOfPem, makeCertificate } from "./certificate.ts";
import { addKey, type ClusterTokens, readIfPresent, writePrivateFile, writeTokens } from "./data-dir.ts";
import { keyId, secretsKeyPath } from "./secrets-key.ts";

export const FIRST_ADMINISTRATOR = "admin";

/** A cluster that this server proposes to create. */
interface Draft {
  identity: ClusterIdentity;
  tokens: ClusterTokens;
  secretsKey: string;
}

/**
 * Finds the cluster, or creates it. The draft is on disk before the store sees it, and becomes the token files only
 * once the store shows that it won. So neither a crash nor a server that starts at the same moment can leave a
 * cluster without tokens, or tokens that are no cluster's.
 */
export async function establishIdentity(store: Store, dataDir: string, log: Log): Promise<ClusterIdentity> {
  const draftPath = join(dataDir, "cluster.draft");
  const saved = await readIfPresent(draftPath);
  let draft = saved === undefined ? undefined : (JSON.parse(saved) as Draft);
  let identity = await store.identity();
  if (!identity) {
    draft ??= await newDraft();
    await writePrivateFile(draftPath, JSON.stringify(draft));
    await store.create(draft.identity, firstAdministrator(draft.tokens.admin));
    identity = await store.identity();
    assert(identity, "the store has a cluster once it has been asked to create one");
  }
  if (draft?.identity.incarnation === identity.incarnation) {
    await writeTokens(dataDir, draft.tokens);
    await addKey(secretsKeyPath(dataDir), draft.secretsKey);
    log.info({ dataDir }, "created a cluster; admin.token, join.token and bridge.token are in the data directory");
  }
  if (draft) await rm(draftPath);
  return identity;
}

async function newDraft(): Promise<Draft> {
  const credentials = await makeCertificate();
  const fingerprint = fingerprintOfPem(credentials.certificate);
  const tokens = {
    admin: makeToken("user", fingerprint),
    join: makeToken("join", fingerprint),
    bridge: makeToken("bridge", fingerprint),
  };
  const hashes = { joinTokenHash: sha256(tokens.join), bridgeTokenHash: sha256(tokens.bridge) };
  const secretsKey = randomSecret();
  const identity = { incarnation: randomUUID(), ...hashes, secretsKeyId: keyId(secretsKey), ...credentials };
  return { identity, tokens, secretsKey };
}

function firstAdministrator(token: string): UserRecord {
  const name = FIRST_ADMINISTRATOR;
  return { name, admin: true, groups: [], unixUser: null, tokenHash: sha256(token), allowance: null };
}
