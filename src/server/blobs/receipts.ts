import type { Hash } from "../../model/base/ids.ts";
import { sha256 } from "../../platform/hash.ts";
import { deriveSecret } from "../../platform/network/tokens.ts";
import { HttpRefusal } from "../http/errors.ts";
import { BLOB_GRACE_MS } from "./collector.ts";
import type { BlobContext } from "./monitored-blobs.ts";

/**
 * A job may refer only to blobs whose bytes its submitter has sent. The evidence is a receipt: a tiny blob that only the
 * cluster's key can make, and that the collector clears away like any other. It runs out long before the collector
 * could take the upload, so no blob goes between this check and the commit of the job.
 */

const GOOD_FOR_MS = BLOB_GRACE_MS / 2;

/** A client skips an upload only while there is ample time left to submit. */
const REUSED_FOR_MS = GOOD_FOR_MS / 2;

function receiptFor({ identity }: BlobContext, user: string, blob: Hash): string {
  return deriveSecret(identity.privateKey, `upload ${user} ${blob}`);
}

async function ageOf(context: BlobContext, user: string, blob: Hash): Promise<number> {
  const receipt = await context.blobs.stat(sha256(receiptFor(context, user, blob)));
  return receipt && (await context.blobs.stat(blob)) ? receipt.ageMs : Number.POSITIVE_INFINITY;
}

export async function issueReceipt(context: BlobContext, user: string, blob: Hash): Promise<void> {
  const receipt = receiptFor(context, user, blob);
  await context.blobs.put(sha256(receipt), [Buffer.from(receipt)], receipt.length);
}

/** With this a user shows, at any later time, that they once sent a blob. It lets that blob be the base of a delta. */
export function proofFor({ identity }: BlobContext, user: string, blob: Hash): string {
  return deriveSecret(identity.privateKey, `base ${user} ${blob}`);
}

export function isProofOf(context: BlobContext, user: string, blob: Hash, proof: string): boolean {
  // Comparing digests takes a time that tells nothing of the proof.
  return sha256(proof) === sha256(proofFor(context, user, blob));
}

export async function hasUploaded(context: BlobContext, user: string, blob: Hash): Promise<boolean> {
  return (await ageOf(context, user, blob)) < REUSED_FOR_MS;
}

/** The refusal is the same whether or not somebody else has that blob. */
export async function requireUploaded(context: BlobContext, user: string, blobs: Hash[]): Promise<void> {
  for (const blob of blobs) {
    if ((await ageOf(context, user, blob)) < GOOD_FOR_MS) continue;
    const which = JSON.stringify(String(blob).slice(0, 64));
    throw new HttpRefusal("invalid", `you have not uploaded the blob ${which} in the last 12 hours; upload it first`);
  }
}
