import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Hash } from "../../model/base/ids.ts";
import { deriveSecret } from "../../platform/network/tokens.ts";

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG = { authTagLength: 16 };

interface Owned {
  user: string;
  name: string;
}

export function secretsKeyPath(dataDir: string): string {
  return join(dataDir, "secrets.key");
}

/** Names a key without giving it away. */
export function keyId(key: string): string {
  return deriveSecret(key, "id").slice(0, 16);
}

/**
 * Seals secrets under a key that is in a file and never in the store, so that neither the database nor a backup gives
 * them away. The file has a key on each line, and the cluster's identity says which of them seals. A sealed secret
 * reads `KEY-ID.NONCE.CIPHERTEXT.TAG`, and opens only as the user's and under the name that it was sealed for.
 */
export class SecretsKey {
  private readonly keys = new Map<string, string>();

  constructor(
    readonly path: string,
    private readonly sealingId: string,
  ) {}

  present(): boolean {
    return this.find(this.sealingId) !== undefined;
  }

  /** Undefined without the key. The digest tells equal values for equal, and cannot be used to test guesses. */
  seal(secret: Owned, value: string): { sealed: string; digest: Hash } | undefined {
    const key = this.find(this.sealingId);
    if (key === undefined) return undefined;
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, cipherKey(key), nonce, TAG).setAAD(binding(secret));
    const text = Buffer.concat([cipher.update(value, "utf8"), cipher.final()]);
    const parts = [nonce, text, cipher.getAuthTag()].map((part) => part.toString("base64url"));
    return { sealed: [this.sealingId, ...parts].join("."), digest: deriveSecret(key, `digest ${value}`) };
  }

  /** Null without its key, or if it has been tampered with. */
  open(secret: Owned & { sealed: string }): string | null {
    const [id = "", ...parts] = secret.sealed.split(".");
    const [nonce, text, tag] = parts.map((part) => Buffer.from(part, "base64url"));
    const key = this.find(id);
    if (key === undefined || !nonce || !text || !tag) return null;
    try {
      const decipher = createDecipheriv(CIPHER, cipherKey(key), nonce, TAG).setAAD(binding(secret)).setAuthTag(tag);
      return Buffer.concat([decipher.update(text), decipher.final()]).toString();
    } catch {
      return null;
    }
  }

  /** Looks in the file again for a key that it lacks, so that copying one to a server needs no restart. */
  private find(id: string): string | undefined {
    if (!this.keys.has(id)) for (const key of readKeys(this.path)) this.keys.set(keyId(key), key);
    return this.keys.get(id);
  }
}

function readKeys(path: string): string[] {
  try {
    return readFileSync(path, "utf8").match(/\S+/g) ?? [];
  } catch {
    return [];
  }
}

function cipherKey(key: string): Buffer {
  return Buffer.from(deriveSecret(key, "cipher"), "base64url");
}

function binding({ user, name }: Owned): Buffer {
  return Buffer.from(JSON.stringify([user, name]));
}
