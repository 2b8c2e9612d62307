import { createHmac, hash, randomBytes } from "node:crypto";

/** A token reads `berth.KIND.SECRET.FINGERPRINT`. A cluster stores only the SHA-256 of the whole. */
export interface Token {
  kind: TokenKind;
  secret: string;
  /** Of the cluster's own certificate, so that whoever holds a token can tell the cluster from an impostor. */
  fingerprint: string;
}

export type TokenKind = "user" | "join" | "bridge" | "service";

const TOKEN_WITHIN = /berth\.(user|join|bridge|service)\.([\w-]{43})\.([\w-]{43})/;
const TOKEN = new RegExp(`^${TOKEN_WITHIN.source}$`);
const SECRET_BYTES = 32;

export function makeToken(kind: TokenKind, fingerprint: string, secret: string = randomSecret()): string {
  return `berth.${kind}.${secret}.${fingerprint}`;
}

/** Undefined for text that is no token. */
export function parseToken(text: string): Token | undefined {
  const [, kind, secret, fingerprint] = TOKEN.exec(text) ?? [];
  return secret && fingerprint ? { kind: kind as TokenKind, secret, fingerprint } : undefined;
}

export function containsToken(text: string): boolean {
  return TOKEN_WITHIN.test(text);
}

export function randomSecret(): string {
  return randomBytes(SECRET_BYTES).toString("base64url");
}

/** A secret that only a holder of `key` can work out again. */
export function deriveSecret(key: string, purpose: string): string {
  return createHmac("sha256", key).update(purpose).digest("base64url");
}

/** The SHA-256 of a certificate in DER form. */
export function fingerprintOf(certificate: Uint8Array): string {
  return hash("sha256", certificate, "base64url");
}
