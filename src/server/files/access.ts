import type { FastifyReply } from "fastify";
import type { Hash } from "../../model/ids.ts";
import type { Payload } from "../../model/job-spec.ts";
import type { AttemptRecord } from "../../model/records.ts";
import type { Blobs } from "../../store/blobs/blobs.ts";
import type { Store } from "../../store/store.ts";
import { HttpRefusal } from "../http/errors.ts";

/** A hash alone opens nothing: a blob is read only through the attempt that needs it, or that made it. */

export async function isUploadOf(store: Store, attempt: AttemptRecord, hash: Hash): Promise<boolean> {
  const job = await store.job(attempt.job);
  const earlier = attempt.replica && job?.service?.earlier[attempt.replica.version];
  const definition = earlier ?? job?.definition;
  const payload: Partial<Payload> = JSON.parse((definition && (await store.content(definition.payload))) ?? "{}");
  return payload.uploads?.some((upload) => "blob" in upload && upload.blob === hash) ?? false;
}

export async function sendBlob(blobs: Blobs, hash: Hash, reply: FastifyReply): Promise<FastifyReply> {
  const blob = await blobs.read(hash);
  if (!blob) throw new HttpRefusal("not_found", "it is not in the blob store; all servers need the same --blobs");
  return reply.type("application/octet-stream").header("x-content-type-options", "nosniff").send(blob);
}
