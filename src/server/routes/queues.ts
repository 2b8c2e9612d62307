import { z } from "zod";
import { checkQueues } from "../../model/queue/checks.ts";
import { queuesConfigSchema } from "../../model/queue/spec.ts";
import { applyQueuesReplySchema, listQuerySchema } from "../../model/wire/api.ts";
import { appView } from "../../model/wire/record-views.ts";
import { appViewSchema, queueViewSchema } from "../../model/wire/views.ts";
import { type Api, change, replies } from "../api/api.ts";
import { viewsOf } from "../api/json-pieces.ts";
import { requireAdministrator } from "../auth/users.ts";
import { invalid } from "../http/validation.ts";

const MAX_APPS = 10_000;

export function queueRoutes(api: Api): void {
  api.get("/v1/queues", {
    schema: { summary: "The queue tree, with use against quota", response: replies(z.array(queueViewSchema)) },
    handler: ({ scope }) => scope.read((reader) => reader.queues()),
  });

  api.put("/v1/queues", {
    schema: { summary: "Replace the queue tree", body: queuesConfigSchema, response: replies(applyQueuesReplySchema) },
    // The core would refuse as well, but only after an ordinary user's patterns had been compiled here.
    onRequest: async ({ user }) => requireAdministrator(user, "change the queues"),
    handler: async (request) => {
      const problems = checkQueues(request.body);
      if (problems.length > 0) throw invalid(problems);
      return change(request, { type: "applyQueues", config: request.body });
    },
  });

  api.get("/v1/apps", {
    schema: { summary: "List applications", querystring: listQuerySchema, response: replies(z.array(appViewSchema)) },
    handler: async ({ query, scope }) =>
      viewsOf([await scope.store.apps({ live: !query.all, limit: MAX_APPS })], appView),
  });
}
