import { finished } from "node:stream/promises";
import { z } from "zod";
import { LIMITS } from "../../model/limits.ts";
import { hash } from "../../model/names.ts";
import { formatSize } from "../../model/quantities.ts";
import { authenticateNode } from "../http/access.ts";
import type { Api } from "../http/api.ts";
import { piecesOf } from "../http/body.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { Services } from "../services.ts";

/** Kept output that was cut also has a line that says so. */
const LARGEST_BLOB_BYTES = LIMITS.outputBytesPerAttempt + 1024 * 1024;

const description =
  "For agents, with the join token and the headers Berth-Node and Berth-Node-Secret. Takes raw bytes.";

/** Bodies here are never held in memory: they flow on as they arrive. */
export function agentRoutes(api: Api, { identity, blobs, streams }: Services): void {
  api.addContentTypeParser("*", (_request, _body, done) => done(null));
  api.addHook("onRequest", async (request) => {
    request.node = authenticateNode(request.raw, identity, request.decider);
  });

  api.route({
    method: "PUT",
    url: "/v1/agent/blobs/:hash",
    schema: { summary: "Store an ended attempt's output", description, params: z.object({ hash }) },
    handler: async ({ raw, params }, reply) => {
      await blobs.put(params.hash, piecesOf(raw, LARGEST_BLOB_BYTES, formatSize(LIMITS.outputBytesPerAttempt)));
      return reply.code(204).send();
    },
  });

  api.route({
    method: "POST",
    url: "/v1/agent/streams/:token",
    schema: { summary: "Send a running attempt's output", description, params: z.object({ token: z.string() }) },
    handler: async ({ raw, params, node }, reply) => {
      if (!streams.deliver(params.token, node, raw)) throw new HttpRefusal("not_found", "nobody wants that stream");
      // It breaks whenever its follower leaves.
      await finished(raw).catch(() => {});
      return reply.code(204).send();
    },
  });
}
