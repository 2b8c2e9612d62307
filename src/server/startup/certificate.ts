import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { InputError } from "../../model/base/refusal.ts";
import { fingerprintOf } from "../../platform/network/tokens.ts";

/** Both in PEM. */
export interface Credentials {
  certificate: string;
  privateKey: string;
}

const LIFETIME_MS = 100 * 365 * 86_400_000;

/** The cluster's own. Tokens pin it, so it names no host and outlives them all. */
export async function makeCertificate(): Promise<Credentials> {
  const { generate } = await import("selfsigned");
  const { cert, private: privateKey } = await generate([{ name: "commonName", value: "berth" }], {
    keyType: "ec",
    algorithm: "sha256",
    // The clock may be ahead.
    notBeforeDate: new Date(0),
    notAfterDate: new Date(Date.now() + LIFETIME_MS),
  });
  return { certificate: cert, privateKey };
}

/** When `makeCertificate` made it. */
export function certificateCreatedAtMs(certificate: string): number {
  return Date.parse(new X509Certificate(certificate).validTo) - LIFETIME_MS;
}

export function fingerprintOfPem(certificate: string): string {
  return fingerprintOf(new X509Certificate(certificate).raw);
}

export async function readCertificate(files: { certificate: string; privateKey: string }): Promise<Credentials> {
  try {
    const [certificate, privateKey] = await Promise.all([
      readFile(files.certificate, "utf8"),
      readFile(files.privateKey, "utf8"),
    ]);
    if (new X509Certificate(certificate).checkPrivateKey(createPrivateKey(privateKey))) {
      return { certificate, privateKey };
    }
  } catch (error) {
    throw new InputError(`--tls-cert and --tls-key must name unencrypted PEM files: ${(error as Error).message}`);
  }
  throw new InputError(`the key in ${files.privateKey} does not belong to the certificate in ${files.certificate}`);
}
