import { z } from "zod";
import type { AttemptId } from "../../model/base/ids.ts";
import { hash } from "../../model/base/names.ts";
import { collectBodySchema, collectReplySchema } from "../../model/wire/api.ts";
import { filesPageSchema, type TaskFiles } from "../../model/wire/file-views.ts";
import { missingViews } from "../../model/wire/record-views.ts";
import { type Api, change, replies, streams } from "../api/api.ts";
import { requireOwnerOrAdmin } from "../auth/users.ts";
import { sendBlob } from "../blobs/downloads.ts";
import { attemptsOf, type FollowedAttempt } from "../follow/attempt-source.ts";
import { positionOf } from "../follow/job-follower.ts";
import { HttpRefusal } from "../http/errors.ts";
import { findJob, findJobId, jobRefSchema } from "../views/job-refs.ts";
import { resultStatuses } from "../views/results.ts";
import type { ServerContext } from "./context.ts";

/** Each is read with its short output. */
const ATTEMPTS_PER_PAGE = 100;
const MAX_LIVE = 10_000;

const number = z.coerce.number().int().nonnegative();

function filesOf(attempt: FollowedAttempt): TaskFiles {
  const { index, name = null, id, files = {} } = attempt;
  return { index, name, attempt: id, files, missing: missingViews(attempt).filter(({ part }) => part === "file") };
}

export function fileRoutes(api: Api, context: ServerContext): void {
  const { blobs } = context;
  api.get("/v1/jobs/:ref/files", {
    schema: {
      summary: "The files that a job's tasks have left",
      params: jobRefSchema,
      querystring: z.object({ task: number.optional(), after: number.default(0) }),
      response: replies(filesPageSchema),
    },
    handler: async (request) => {
      const job = await findJob(request);
      requireOwnerOrAdmin(request.user, job, "files");
      const { task, after } = request.query;
      const source = attemptsOf(request.scope.store, job, task === undefined ? undefined : positionOf(task, job));
      // Read first, so that one which ends meanwhile is not missed.
      const uploading = job.uploading ? (await source.live(MAX_LIVE)).filter(({ released }) => released) : [];
      const attempts = await source.ended(after, ATTEMPTS_PER_PAGE);
      const next = attempts[ATTEMPTS_PER_PAGE - 1]?.endedSeq ?? null;
      const listed =
        next === null
          ? [...attempts, ...uploading.filter((one) => !attempts.some(({ id }) => id === one.id))]
          : attempts;
      return { tasks: listed.filter(({ unaccepted }) => !unaccepted).map(filesOf), next };
    },
  });

  api.post("/v1/jobs/:ref/files/collect", {
    schema: {
      summary: "Have the nodes try again to upload the results that they were left with",
      params: jobRefSchema,
      body: collectBodySchema,
      response: replies(collectReplySchema),
    },
    handler: async (request) => {
      const { task = null, discard } = request.body;
      return change(request, { type: "collect", job: await findJobId(request), task, discard });
    },
  });

  api.get("/v1/jobs/:ref/files/:attempt/:hash", {
    schema: {
      summary: "One of those files",
      params: jobRefSchema.extend({ attempt: number, hash }),
      response: streams("application/octet-stream", "A bundle: a tar archive whose top entry is `content`", z.string()),
    },
    handler: async (request, reply) => {
      const job = await findJob(request);
      requireOwnerOrAdmin(request.user, job, "files");
      const { attempt: id, hash: blob } = request.params;
      const { store } = request.scope;
      const attempt = await store.attempt(id as AttemptId);
      const isIts =
        attempt &&
        (attempt.job === job.id || attempt.step?.workflow === job.id) &&
        Object.values(attempt.files ?? {}).some((file) => file.blob === blob) &&
        (await resultStatuses(store, [attempt]))[0] === "stands";
      if (!isIts)
        throw new HttpRefusal("not_found", `job ${job.id} has no such file; berth files ${job.id} lists them`);
      return sendBlob(blobs, blob, reply, request.scope);
    },
  });
}
