import { z } from "zod";
import { hostLikeName } from "../../model/base/names.ts";
import { fleetSpecSchema } from "../../model/fleet/spec.ts";
import { fleetViewSchema } from "../../model/wire/views.ts";
import { type Api, change, replies } from "../api/api.ts";
import { requireOwnToken } from "../auth/users.ts";

const params = z.object({ name: hostLikeName });

export function fleetRoutes(api: Api): void {
  api.get("/v1/fleets", {
    schema: { summary: "List fleets", response: replies(z.array(fleetViewSchema)) },
    handler: ({ scope }) => scope.read((reader) => reader.fleets()),
  });

  api.put("/v1/fleets/:name", {
    schema: { summary: "Create or update a fleet", params, body: fleetSpecSchema, response: replies(fleetViewSchema) },
    handler: async (request) => {
      const spec = request.body;
      // The commands run on a server, and are given nodes' tokens.
      if (spec.kind === "elastic" && spec.provider.type === "command")
        requireOwnToken(request.raw, "apply a fleet that has provider commands");
      return change(request, { type: "applyFleet", name: request.params.name, spec });
    },
  });

  api.delete("/v1/fleets/:name", {
    schema: { summary: "Drain a fleet's nodes, and then remove it", params, response: replies(fleetViewSchema) },
    handler: async (request) => change(request, { type: "removeFleet", name: request.params.name }),
  });
}
