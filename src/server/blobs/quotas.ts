import type { FastifyRequest } from "fastify";
import type { AttemptId } from "../../model/base/ids.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { owns, personKey } from "../../model/records/ownership.ts";
import { BlobQuota, type Owner } from "./blob-quota.ts";
import type { BlobContext } from "./monitored-blobs.ts";

/** Uploads and results are counted apart, so that neither keeps its user from the other. */

export function uploadQuota(context: BlobContext, givenBytes: number | undefined): BlobQuota {
  return new BlobQuota(context, {
    // A small upload takes two files and a row all the same.
    leastBytes: 64 * 1024,
    defaultBytes: LIMITS.uploadBytesPerUser,
    givenBytes,
    advice:
      "An upload counts for a day, and for as long as a job with it is kept. " +
      "An administrator can raise the limit with the server's --max-uploads",
  });
}

export function ownerOfUpload({ user, scope }: FastifyRequest): Owner {
  return { key: personKey(user), title: "your uploads", store: scope.store };
}

export function resultQuota(context: BlobContext, givenBytes: number | undefined): BlobQuota {
  return new BlobQuota(context, {
    leastBytes: 4 * 1024,
    defaultBytes: LIMITS.resultBytesPerUser,
    givenBytes,
    advice:
      "A result counts for as long as its job is kept. " +
      "An administrator can raise the limit with the server's --max-results",
  });
}

/** What belongs to no attempt of that node's, or to a user who has been removed, counts against the node. */
export async function ownerOfResult(
  { node, leader }: FastifyRequest,
  { store }: BlobContext,
  id: AttemptId | undefined,
): Promise<Owner> {
  const attempt = id && (await store.attempt(id));
  const user = attempt && attempt.node === node ? leader.lookups.userNamed(attempt.user) : undefined;
  const isOwn = attempt && user && owns(user, { id: attempt.job, user: attempt.user });
  return {
    key: isOwn ? `results of ${personKey(user)}` : `results from ${node}`,
    title: isOwn ? `the stored results of ${user.name}` : `the results from node ${node} that belong to no user`,
    isAlone: leader.lookups.userCount() === 1,
    store,
  };
}
