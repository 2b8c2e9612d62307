import { z } from "zod";
import { secretName } from "../../model/base/names.ts";
import { removedSchema, secretBodySchema } from "../../model/wire/api.ts";
import { secretViewSchema } from "../../model/wire/views.ts";
import { type Api, change, replies } from "../api/api.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { ServerContext } from "./context.ts";

const params = z.object({ name: secretName });

/** No route gives a secret's value back. */
export function secretRoutes(api: Api, { secretsKey }: ServerContext): void {
  api.get("/v1/secrets", {
    schema: { summary: "List the names of your secrets", response: replies(z.array(secretViewSchema)) },
    handler: ({ user, scope }) => scope.read((reader) => reader.secrets(user.name)),
  });

  api.put("/v1/secrets/:name", {
    schema: { summary: "Set a secret of yours", params, body: secretBodySchema, response: replies(removedSchema) },
    handler: async (request) => {
      const { name } = request.params;
      const secret = secretsKey.seal({ user: request.user.name, name }, request.body.value);
      if (!secret) {
        const remedy = "an administrator must copy it there from the server that created the cluster";
        throw new HttpRefusal("conflict", `the leading server lacks the cluster's secrets.key; ${remedy}`);
      }
      // The request's record is stored, and a plain hash of its body would let guesses be tested.
      return change(request, { type: "setSecret", name, sealed: secret.sealed }, { bodyHash: secret.digest });
    },
  });

  api.delete("/v1/secrets/:name", {
    schema: { summary: "Remove a secret of yours", params, response: replies(removedSchema) },
    handler: async (request) => change(request, { type: "removeSecret", name: request.params.name }),
  });
}
