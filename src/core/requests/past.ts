import type { Past, PastQuery, Request } from "../../model/wire/requests.ts";
import { appKey } from "../state/live/job.ts";
import type { State } from "../state/state.ts";

/**
 * What a batch of requests needs from the store, as far as can be told from what is `known` already: a job that is
 * to be retried has dependencies and an application of its own. What is live now stays within reach for the batch.
 */
export function pastNeeded(
  state: State,
  batch: readonly { caller: string; request: Request }[],
  known: Past,
): PastQuery {
  const query: PastQuery = { jobs: [], pagesOf: [], apps: [...state.agenda.appsToRecall.values()] };
  for (const { caller, request } of batch) {
    if (request.type === "submit") {
      const { definition, app } = request.job;
      query.jobs.push(...definition.after, ...definition.afterAny);
      if (app !== null) query.apps.push({ user: caller, id: app });
    } else if (request.type === "retry") {
      const record = state.jobs.get(request.job)?.record ?? known.jobs.find(({ id }) => id === request.job);
      query.jobs.push(request.job, ...(record?.waitsFor ?? []));
      query.pagesOf.push(request.job);
      if (record?.app) query.apps.push({ user: record.user, id: record.app.id });
    } else if ("jobs" in request) for (const id of request.jobs) query.jobs.push(id);
    else if ("job" in request) query.jobs.push(request.job);
  }
  return {
    jobs: [...new Set(query.jobs)].filter((id) => !state.jobs.has(id)),
    pagesOf: [...new Set(query.pagesOf)].filter((id) => !state.jobs.has(id)),
    apps: query.apps.filter((app) => !state.apps.has(appKey(app))),
  };
}
