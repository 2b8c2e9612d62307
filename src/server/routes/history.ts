import { z } from "zod";
import { audit } from "../../audit/audit.ts";
import { usageQuerySchema } from "../../model/api.ts";
import { InputError } from "../../model/refusal.ts";
import { auditViewSchema, usageViewSchema } from "../../model/views.ts";
import { writeBackup } from "../../store/backup/write.ts";
import { requireAdministrator } from "../http/access.ts";
import { type Api, replies, streams } from "../http/api.ts";
import type { Services } from "../services.ts";

const BYTES = "application/octet-stream";

export function historyRoutes(api: Api, { store, blobs, log }: Services): void {
  api.route({
    method: "GET",
    url: "/v1/usage",
    schema: {
      summary: "Resource-hours by user and queue",
      querystring: usageQuerySchema,
      response: replies(z.array(usageViewSchema)),
    },
    handler: async ({ query: { from, to }, decider }) => {
      const fromMs = from === undefined ? 0 : Date.parse(from);
      const toMs = to === undefined ? Number.POSITIVE_INFINITY : Date.parse(to);
      if (fromMs > toMs) throw new InputError(`from: ${from} is later than to, ${to}`);
      // Running attempts have not used the future yet.
      const untilMs = Math.min(toMs, decider.nowMs());
      return fromMs < untilMs ? store.usage(fromMs, untilMs) : [];
    },
  });

  api.route({
    method: "GET",
    url: "/v1/audit",
    schema: { summary: "Check the stored history against Berth's promises", response: replies(auditViewSchema) },
    handler: async ({ user }) => {
      requireAdministrator(user, "audit the cluster");
      return store.history(audit);
    },
  });

  api.route({
    method: "GET",
    url: "/v1/backup",
    schema: { summary: "A consistent copy of the cluster", response: streams(BYTES, "For berth restore", z.string()) },
    handler: async ({ user }, reply) => {
      requireAdministrator(user, "back up the cluster");
      const backup = writeBackup(store, blobs).on("error", (err) => log.warn({ err }, "a backup was cut short"));
      return reply.type(BYTES).send(backup);
    },
  });
}
