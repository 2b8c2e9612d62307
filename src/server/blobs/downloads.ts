import { once } from "node:events";
import { Readable } from "node:stream";
import type { FastifyReply } from "fastify";
import type { Hash } from "../../model/base/ids.ts";
import type { Payload } from "../../model/job/spec.ts";
import type { AttemptRecord } from "../../model/records/attempt.ts";
import { ofKind } from "../../model/records/job.ts";
import { BlobDamaged } from "../../store/blobs/blobs.ts";
import type { Store } from "../../store/store.ts";
import type { RequestScope } from "../api/request-scope.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { MonitoredBlobs } from "./monitored-blobs.ts";

/** A hash alone opens nothing: a blob is read only through the attempt that needs it, or that made it. */

export async function isUploadOf(store: Store, attempt: AttemptRecord, hash: Hash): Promise<boolean> {
  const job = await store.job(attempt.job);
  const earlier = attempt.replica && ofKind(job, "service")?.service.earlier[attempt.replica.version];
  const definition = earlier ?? job?.definition;
  const payload: Partial<Payload> = JSON.parse((definition && (await store.content(definition.payload))) ?? "{}");
  return payload.uploads?.some((upload) => "blob" in upload && upload.blob === hash) ?? false;
}

/** Clients take `not_found` as the last word, and would try again after any refusal that speaks of an outage. */
function refuseDamaged(error: unknown): never {
  throw error instanceof BlobDamaged ? new HttpRefusal("not_found", error.message) : error;
}

/**
 * Damage in a large blob shows only once most of it has been sent. The connection is then cut, so that no client can
 * take what it got for whole, and its next try is refused with the reason.
 */
export async function sendBlob(
  blobs: MonitoredBlobs,
  hash: Hash,
  reply: FastifyReply,
  scope?: RequestScope,
): Promise<FastifyReply> {
  const damage = blobs.freshDamage(hash);
  if (damage) refuseDamaged(damage);
  const blob = await blobs.read(hash);
  if (!blob) {
    const causes = "it was deleted, or the servers do not have the same --blobs";
    throw new HttpRefusal("not_found", `the blob ${hash} is not in the blob store; ${causes}`);
  }
  await once(blob, "readable").catch(refuseDamaged);
  const body = scope
    ? Readable.from(scope.paced(blob), { objectMode: false }).once("close", () => blob.destroy())
    : blob;
  return reply.type("application/octet-stream").header("x-content-type-options", "nosniff").send(body);
}
