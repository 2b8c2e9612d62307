import { z } from "zod";
import { nodeName } from "../../model/base/names.ts";
import {
  closeBodySchema,
  drainBodySchema,
  openBodySchema,
  removedSchema,
  removeNodeQuerySchema,
} from "../../model/wire/api.ts";
import { nodeViewSchema } from "../../model/wire/views.ts";
import { type Api, change, replies } from "../api/api.ts";
import { callerOf } from "../http/api-relay.ts";
import { HttpRefusal } from "../http/errors.ts";

const params = z.object({ name: nodeName });

export function nodeRoutes(api: Api): void {
  api.get("/v1/nodes", {
    schema: { summary: "List nodes", response: replies(z.array(nodeViewSchema)) },
    handler: ({ scope }) => scope.read((reader) => reader.nodes()),
  });

  api.post("/v1/nodes/:name/drain", {
    schema: { summary: "Give a node no more work", params, body: drainBodySchema, response: replies(nodeViewSchema) },
    handler: async (request) =>
      change(request, { type: "drainNode", node: request.params.name, force: request.body.force ?? false }),
  });

  api.post("/v1/nodes/:name/undrain", {
    schema: { summary: "Give a node work again", params, response: replies(nodeViewSchema) },
    handler: async (request) => change(request, { type: "undrainNode", node: request.params.name }),
  });

  api.post("/v1/nodes/open", {
    schema: {
      summary: "Give users' work to nodes that cannot keep them apart",
      body: openBodySchema,
      response: replies(z.array(nodeViewSchema)),
    },
    handler: async (request) => {
      // Or a closed node could open itself, in the name of an administrator whose task it runs.
      if (callerOf(request.raw))
        throw new HttpRefusal("forbidden", "a task's socket cannot open a node; use your token");
      const { nodes = [], fleets = [], to = "everyone" } = request.body;
      return change(request, { type: "openNodes", nodes, fleets, to });
    },
  });

  api.post("/v1/nodes/close", {
    schema: {
      summary: "Give such nodes only administrators' work again",
      body: closeBodySchema,
      response: replies(z.array(nodeViewSchema)),
    },
    handler: async (request) => {
      const { nodes = [], fleets = [] } = request.body;
      return change(request, { type: "closeNodes", nodes, fleets });
    },
  });

  api.delete("/v1/nodes/:name", {
    schema: {
      summary: "Remove a node, which ends its credential and frees its name",
      params,
      querystring: removeNodeQuerySchema,
      response: replies(removedSchema),
    },
    handler: async (request) => change(request, { type: "removeNode", node: request.params.name, ...request.query }),
  });
}
