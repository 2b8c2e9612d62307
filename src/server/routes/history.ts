import { z } from "zod";
import { audit } from "../../audit/audit.ts";
import { InputError } from "../../model/base/refusal.ts";
import { usageQuerySchema } from "../../model/wire/api.ts";
import { auditViewSchema, usageViewSchema } from "../../model/wire/views.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import { writeBackup } from "../../store/backup/write.ts";
import { type Api, replies, streams } from "../api/api.ts";
import { requireAdministrator, requireOwnToken } from "../auth/users.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { ServerContext } from "./context.ts";

const BYTES = "application/octet-stream";

/** Each may keep a compressed copy of the database on disk until it has been read. */
const MAX_BACKUPS = 4;

export function historyRoutes(api: Api, { blobs, dataDir, log }: ServerContext): void {
  const backups = new FairLimiter({ perUser: MAX_BACKUPS });
  api.get("/v1/usage", {
    schema: {
      summary: "Resource-hours by user and queue",
      querystring: usageQuerySchema,
      response: replies(z.array(usageViewSchema)),
    },
    handler: async ({ query: { from, to }, leader, scope }) => {
      const fromMs = from === undefined ? 0 : Date.parse(from);
      const toMs = to === undefined ? Number.POSITIVE_INFINITY : Date.parse(to);
      if (fromMs > toMs) throw new InputError(`from: ${from} is later than to, ${to}`);
      // Running attempts have not used the future yet.
      const untilMs = Math.min(toMs, leader.nowMs());
      return fromMs < untilMs ? scope.waitFor(scope.store.usage(fromMs, untilMs)) : [];
    },
  });

  api.get("/v1/audit", {
    schema: { summary: "Check the stored history against Berth's promises", response: replies(auditViewSchema) },
    handler: async ({ user, scope }) => {
      requireAdministrator(user, "audit the cluster");
      return scope.waitFor(scope.store.history(audit));
    },
  });

  api.get("/v1/backup", {
    schema: { summary: "A consistent copy of the cluster", response: streams(BYTES, "For berth restore", z.string()) },
    handler: async ({ raw, user, scope }, reply) => {
      requireAdministrator(user, "back up the cluster");
      requireOwnToken(raw, "make a backup, which has the cluster's key");
      const release = backups.tryTake(user.name);
      if (!release)
        throw new HttpRefusal("over_limit", `you have ${MAX_BACKUPS} backups under way; finish or stop one first`);
      const backup = writeBackup(scope.store, blobs, dataDir).once("close", release);
      return reply.type(BYTES).send(backup.on("error", (err) => log.warn({ err }, "a backup was cut short")));
    },
  });
}
