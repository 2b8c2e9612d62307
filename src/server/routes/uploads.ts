import type { IncomingMessage } from "node:http";
import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import type { Hash } from "../../model/base/ids.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { hash } from "../../model/base/names.ts";
import { formatSize } from "../../model/base/quantities.ts";
import { type Bundle, bundleSchema } from "../../model/job/file-spec.ts";
import { personKey } from "../../model/records/ownership.ts";
import { uploadStatusSchema } from "../../model/wire/file-views.ts";
import { applyDelta } from "../../platform/bundles/delta.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import { BlobDamaged } from "../../store/blobs/blobs.ts";
import { type Api, replies, withRawBodies } from "../api/api.ts";
import { uploadQuota } from "../blobs/blob-quota.ts";
import { hasUploaded, isProofOf, issueReceipt, proofFor } from "../blobs/receipts.ts";
import { piecesOf, tooLarge } from "../http/body.ts";
import { TIMEOUT_MS } from "../http/connections.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { ServerContext } from "./context.ts";

/** For each user. Further ones wait, unread. */
const MAX_UPLOADS = 4;

const size = z.coerce.number().int().nonnegative().describe("The bundle's size");

/** `bytes` is the size that the sender has announced for the bundle. */
function bodyOf(request: IncomingMessage, bytes = 0): AsyncIterable<Buffer> {
  const limit = formatSize(LIMITS.bundleBytes);
  if (bytes > LIMITS.bundleBytes) throw tooLarge(limit);
  return piecesOf(request, LIMITS.bundleBytes, limit);
}

/** It is the same whether or not somebody else has that blob. */
function noBase(): HttpRefusal {
  return new HttpRefusal("not_found", "the server has no such base of yours; send the whole bundle");
}

export function uploadRoutes(api: Api, context: ServerContext): void {
  const quota = uploadQuota(context, context.maxUploadBytes);
  const keep = async (
    request: FastifyRequest,
    blob: Hash,
    pieces: AsyncIterable<Uint8Array>,
    bytes?: number,
  ): Promise<Bundle> => {
    const { user, scope } = request;
    const owner = { key: personKey(user), title: "your uploads", store: scope.store };
    const bundle = await quota.store(owner, blob, scope.paced(pieces), bytes);
    await issueReceipt(context, owner.key, blob);
    return bundle;
  };
  const underWay = new FairLimiter({ perUser: MAX_UPLOADS });
  const inSlot = ({ scope }: FastifyRequest, reply: FastifyReply, upload: () => Promise<Bundle>): Promise<Bundle> =>
    scope.holding(underWay, () => {
      reply.raw.setTimeout(TIMEOUT_MS.transfer);
      return upload();
    });
  withRawBodies(api, (raw) => {
    raw.put("/v1/uploads/:hash", {
      config: { streamsBody: true },
      schema: {
        summary: "Store a bundle for a job that you are about to submit",
        description: "Takes raw bytes, whose SHA-256 is the hash.",
        params: z.object({ hash }),
        querystring: z.object({ bytes: size.optional() }),
        response: replies(bundleSchema),
      },
      handler: async (request, reply) => {
        const { raw: body, headers, params, query } = request;
        const bytes = query.bytes ?? (Number(headers["content-length"]) || undefined);
        const pieces = bodyOf(body, bytes);
        return inSlot(request, reply, () => keep(request, params.hash, pieces, bytes));
      },
    });

    raw.put("/v1/uploads/:hash/delta", {
      config: { streamsBody: true },
      schema: {
        summary: "Store a bundle by its difference from an earlier one of yours",
        description:
          "Takes a series of steps. Each has three big-endian numbers of six bytes: how many bytes of the base to skip, how many to copy, and how many new bytes follow.",
        params: z.object({ hash }),
        querystring: z.object({ bytes: size, base: hash, proof: z.string().describe("From the status of the base") }),
        response: replies(bundleSchema),
      },
      handler: (request, reply) =>
        inSlot(request, reply, async () => {
          const { raw: body, params, query, user } = request;
          const { bytes, base, proof } = query;
          const delta = bodyOf(body, bytes);
          const old = isProofOf(context, personKey(user), base, proof) && (await context.blobs.read(base));
          if (!old) throw noBase();
          // The base may fail before it is first read. Reading it then throws that error.
          old.on("error", () => undefined);
          try {
            return await keep(request, params.hash, applyDelta(old, delta, bytes), bytes);
          } catch (error) {
            throw error instanceof BlobDamaged ? noBase() : error;
          } finally {
            old.destroy();
          }
        }),
    });
  });

  api.get("/v1/uploads/:hash", {
    schema: {
      summary: "Whether you have stored that bundle lately",
      params: z.object({ hash }),
      response: replies(uploadStatusSchema),
    },
    // Sending it again mends a damaged copy.
    handler: async ({ params, user }) =>
      (await hasUploaded(context, personKey(user), params.hash)) && !context.blobs.isDamaged(params.hash)
        ? { stored: true, proof: proofFor(context, personKey(user), params.hash) }
        : { stored: false },
  });
}
