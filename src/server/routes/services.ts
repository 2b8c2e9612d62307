import { scaleBodySchema, serviceTokenSchema } from "../../model/wire/api.ts";
import { jobViewSchema } from "../../model/wire/views.ts";
import { sha256 } from "../../platform/hash.ts";
import { makeToken } from "../../platform/network/tokens.ts";
import { type Api, change, replies, secretIssuedBy } from "../api/api.ts";
import { findJobId, jobRefSchema as params } from "../views/job-refs.ts";
import type { ServerContext } from "./context.ts";

/** A service is created and updated as any job is submitted. */
export function serviceRoutes(api: Api, { fingerprint }: ServerContext): void {
  api.route({
    method: "POST",
    url: "/v1/jobs/:ref/scale",
    schema: { summary: "Set a service's replicas", params, body: scaleBodySchema, response: replies(jobViewSchema) },
    handler: async (request) =>
      change(request, { type: "scale", job: await findJobId(request), replicas: request.body.replicas }),
  });

  api.route({
    method: "POST",
    url: "/v1/jobs/:ref/token",
    schema: {
      summary: "Replace the token that is good for one service",
      params,
      response: replies(serviceTokenSchema),
    },
    handler: async (request) => {
      const token = makeToken("service", fingerprint, secretIssuedBy(request, "service"));
      const job = await findJobId(request);
      return { job: await change(request, { type: "setServiceToken", job, tokenHash: sha256(token) }), token };
    },
  });
}
