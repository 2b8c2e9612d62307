import { setTimeout as sleep } from "node:timers/promises";
import { sessionBodySchema, sessionTicketSchema } from "../../model/job/session-spec.ts";
import type { AttemptRecord } from "../../model/records/attempt.ts";
import type { JobRecord } from "../../model/records/job.ts";
import { ownerFor, owns } from "../../model/records/ownership.ts";
import { type Api, replies } from "../api/api.ts";
import type { RequestScope } from "../api/request-scope.ts";
import { HttpRefusal } from "../http/errors.ts";
import { findJob, jobRefSchema as params } from "../views/job-refs.ts";
import type { ServerContext } from "./context.ts";

/** A gang's first rank may call before its last has heard of the job. */
const START_TIMEOUT_MS = 10_000;
const LOOK_AGAIN_MS = 25;

export function ticketRoute(api: Api, { tickets }: ServerContext): void {
  api.post("/v1/jobs/:ref/tickets", {
    schema: {
      summary: "Ask for a further process in a running task, for its input, or for a connection to its port",
      description: "For the job's owner alone. Then send GET /v1/tickets/TICKET with Upgrade: berth-tunnel.",
      params,
      body: sessionBodySchema,
      response: replies(sessionTicketSchema),
    },
    handler: async (request) => {
      const { user, body, scope } = request;
      const job = await findJob(request);
      if (!owns(user, job)) {
        throw new HttpRefusal(
          "forbidden",
          `job ${job.id} is ${ownerFor(user, job)}'s, and only they may enter it or its ports`,
        );
      }
      const { id: attempt, node, index } = await runningAttempt(scope, job, body.task);
      const grant = { user: user.name, node, attempt, session: body.session };
      const ticket = tickets.issue(grant, request.bytes?.length ?? 0);
      return { ticket, place: { job: job.id, task: index, attempt, node } };
    },
  });
}

async function runningAttempt(scope: RequestScope, job: JobRecord, task: number | undefined): Promise<AttemptRecord> {
  const subject = task === undefined ? `job ${job.id}` : `task ${task} of job ${job.id}`;
  for (const deadlineMs = performance.now() + START_TIMEOUT_MS; ; await sleep(LOOK_AGAIN_MS)) {
    const attempt = await scope.read((reader) => reader.liveAttempt(job.id, task));
    if (!attempt) throw new HttpRefusal("conflict", `${subject} is not running; berth show ${job.id} says more`);
    if (attempt.state !== "starting") return attempt;
    if (performance.now() > deadlineMs) throw new HttpRefusal("conflict", `${subject} is still starting; try again`);
  }
}
