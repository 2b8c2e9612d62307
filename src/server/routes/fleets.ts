import { z } from "zod";
import { joinTokenSchema } from "../../model/api.ts";
import { fleetSpecSchema } from "../../model/fleet-spec.ts";
import { hostLikeName, nodeName } from "../../model/names.ts";
import { fleetViewSchema } from "../../model/views.ts";
import { requireAdministrator } from "../http/access.ts";
import { type Api, change, replies } from "../http/api.ts";
import { HttpRefusal } from "../http/errors.ts";
import { memberToken } from "../member-tokens.ts";
import type { Services } from "../services.ts";

const params = z.object({ name: hostLikeName });

export function fleetRoutes(api: Api, { identity, fingerprint, joinUrls }: Services): void {
  api.route({
    method: "GET",
    url: "/v1/fleets",
    schema: { summary: "List fleets", response: replies(z.array(fleetViewSchema)) },
    handler: ({ share }) => share.read((reader) => reader.fleets()),
  });

  api.route({
    method: "PUT",
    url: "/v1/fleets/:name",
    schema: { summary: "Create or update a fleet", params, body: fleetSpecSchema, response: replies(fleetViewSchema) },
    handler: async (request) => change(request, { type: "applyFleet", name: request.params.name, spec: request.body }),
  });

  api.route({
    method: "DELETE",
    url: "/v1/fleets/:name",
    schema: { summary: "Drain a fleet's nodes, and then remove it", params, response: replies(fleetViewSchema) },
    handler: async (request) => change(request, { type: "removeFleet", name: request.params.name }),
  });

  api.route({
    method: "GET",
    url: "/v1/fleets/:name/nodes/:node/token",
    schema: {
      summary: "A token with which that node of that fleet, and no other, can join",
      params: params.extend({ node: nodeName }),
      response: replies(joinTokenSchema),
    },
    handler: async ({ user, share, params: { name, node } }, reply) => {
      requireAdministrator(user, "have a fleet's tokens");
      const fleet = await share.read((reader) => reader.fleetRecords().find((each) => each.name === name));
      if (!fleet) throw new HttpRefusal("not_found", `there is no fleet ${name}`);
      if (!fleet.members.some((member) => member.name === node))
        throw new HttpRefusal("not_found", `the fleet ${name} has no node ${node}`);
      reply.header("cache-control", "no-store");
      return { token: memberToken(identity, fingerprint, name, node), servers: joinUrls };
    },
  });
}
