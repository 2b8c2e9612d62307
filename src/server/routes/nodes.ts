import { z } from "zod";
import { drainBodySchema, removedSchema } from "../../model/api.ts";
import { nodeName } from "../../model/names.ts";
import { nodeViewSchema } from "../../model/views.ts";
import { type Api, change, replies } from "../http/api.ts";
import { unwrap } from "../http/errors.ts";

const params = z.object({ name: nodeName });

export function nodeRoutes(api: Api): void {
  api.route({
    method: "GET",
    url: "/v1/nodes",
    schema: { summary: "List nodes", response: replies(z.array(nodeViewSchema)) },
    handler: async ({ decider }) => unwrap(await decider.read((reader) => reader.nodes())),
  });

  api.route({
    method: "POST",
    url: "/v1/nodes/:name/drain",
    schema: { summary: "Give a node no more work", params, body: drainBodySchema, response: replies(nodeViewSchema) },
    handler: async (request) =>
      change(request, { type: "drainNode", node: request.params.name, force: request.body.force ?? false }),
  });

  api.route({
    method: "POST",
    url: "/v1/nodes/:name/undrain",
    schema: { summary: "Give a node work again", params, response: replies(nodeViewSchema) },
    handler: async (request) => change(request, { type: "undrainNode", node: request.params.name }),
  });

  api.route({
    method: "DELETE",
    url: "/v1/nodes/:name",
    schema: { summary: "Remove a node, which frees its name", params, response: replies(removedSchema) },
    handler: async (request) => change(request, { type: "removeNode", node: request.params.name }),
  });
}
