import { finished } from "node:stream/promises";
import { z } from "zod";
import type { AttemptId } from "../../model/base/ids.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { hash } from "../../model/base/names.ts";
import { formatSize } from "../../model/base/quantities.ts";
import { KUBERNETES } from "../../model/wire/kube-protocol.ts";
import { OUTLINE_HEADER } from "../../model/wire/protocol.ts";
import { streamOutlineSchema } from "../../model/wire/protocol-schema.ts";
import { BlobTooLarge } from "../../store/blobs/blobs.ts";
import { receivedBlobsOf, THE_BRIDGE } from "../agents/received-blobs.ts";
import type { Api } from "../api/api.ts";
import { admitNode } from "../auth/machines.ts";
import { ownerOfResult, resultQuota } from "../blobs/blob-quota.ts";
import { isUploadOf, sendBlob } from "../blobs/downloads.ts";
import { piecesOf } from "../http/body.ts";
import { HttpRefusal } from "../http/errors.ts";
import { validate } from "../http/validation.ts";
import type { ServerContext } from "./context.ts";

const description = "For agents, with the headers Berth-Node and Berth-Node-Secret. Takes raw bytes.";
const attemptId = z.coerce.number().int().positive();

/** Bodies here are never held in memory: they flow on as they arrive. */
export function agentRoutes(api: Api, context: ServerContext): void {
  const { store, blobs, streams } = context;
  const quota = resultQuota(context, context.maxResultBytes);

  api.addHook("onRequest", async (request, reply) => {
    request.node = admitNode({ request: request.raw, response: reply.raw }, context, request.leader);
  });

  api.put("/v1/agent/blobs/:hash", {
    schema: {
      summary: "Store an ended attempt's output or file",
      description,
      params: z.object({ hash }),
      querystring: z.object({ attempt: attemptId.optional().describe("Against whose user it counts") }),
    },
    handler: async (request, reply) => {
      const { raw, params, query, node, leader } = request;
      const owner = await ownerOfResult(request, context, query.attempt as AttemptId | undefined);
      const pieces = piecesOf(raw, LIMITS.bundleBytes, formatSize(LIMITS.bundleBytes));
      const { bytes } = await quota
        .store(owner, params.hash, pieces, Number(raw.headers["content-length"]) || undefined)
        .catch((error) => {
          throw error instanceof BlobTooLarge ? new HttpRefusal("too_large", error.message) : error;
        });
      const sender = leader.holdsName(node, KUBERNETES) ? THE_BRIDGE : node;
      receivedBlobsOf(leader).note(sender, { blob: params.hash, bytes });
      return reply.code(204).send();
    },
  });

  api.get("/v1/agent/attempts/:attempt/blobs/:hash", {
    schema: {
      summary: "Fetch an upload of one of the node's live attempts",
      params: z.object({ attempt: attemptId, hash }),
    },
    handler: async ({ params, node }, reply) => {
      const attempt = await store.attempt(params.attempt as AttemptId);
      if (attempt?.node !== node || attempt.endedSeq !== null || !(await isUploadOf(store, attempt, params.hash)))
        throw new HttpRefusal("not_found", `node ${node} has no live attempt ${params.attempt} with that upload`);
      return sendBlob(blobs, params.hash, reply);
    },
  });

  api.post("/v1/agent/streams/:token", {
    schema: { summary: "Send a running attempt's output", description, params: z.object({ token: z.string() }) },
    handler: async ({ raw, params, node }, reply) => {
      const header = raw.headers[OUTLINE_HEADER] as string | undefined;
      const outline = header ? validate(streamOutlineSchema, JSON.parse(decodeURIComponent(header))) : undefined;
      if (!streams.deliver(params.token, node, { body: raw, outline }))
        throw new HttpRefusal("not_found", "nobody wants that stream");
      // It breaks whenever its follower leaves.
      await finished(raw).catch(() => {});
      return reply.code(204).send();
    },
  });
}
