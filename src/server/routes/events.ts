import { z } from "zod";
import { type EventFrame, eventFrameSchema, eventsQuerySchema, followEventsQuerySchema } from "../../model/api.ts";
import type { JobId } from "../../model/ids.ts";
import { eventViewSchema } from "../../model/views.ts";
import { commitsOf } from "../follow/commits.ts";
import { NDJSON, streamFrames } from "../follow/frame-stream.ts";
import { Wakeup } from "../follow/wakeup.ts";
import { type Api, replies, streams } from "../http/api.ts";
import type { Services } from "../services.ts";
import { eventView } from "../views/events.ts";
import { noSuchJob } from "./job-refs.ts";

const EVENTS_PER_READ = 500;

export function eventRoutes(api: Api, services: Services): void {
  const { store } = services;
  api.route({
    method: "GET",
    url: "/v1/events",
    schema: {
      summary: "List events, oldest first",
      querystring: eventsQuerySchema,
      response: replies(z.array(eventViewSchema)),
    },
    handler: async ({ query }) => {
      const job = query.job as JobId | undefined;
      if (job !== undefined && !(await store.job(job))) noSuchJob(job);
      return (await store.events({ ...query, job })).map(eventView);
    },
  });

  api.route({
    method: "GET",
    url: "/v1/events/follow",
    schema: {
      summary: "Follow events",
      querystring: followEventsQuerySchema,
      response: streams(NDJSON, "One frame a line", eventFrameSchema),
    },
    handler: async ({ decider, query }, reply) => {
      const job = query.job as JobId | undefined;
      let after = query.after ?? (await store.events({ limit: 1 }))[0]?.seq ?? 0;
      await streamFrames<EventFrame>(reply, services, decider, async (frames) => {
        const wakeup = new Wakeup(frames.signal);
        commitsOf(decider).onEvents(() => wakeup.wake(), frames.signal);
        await frames.send({ type: "start", after });
        for (;;) {
          const events = await store.events({ after, job, limit: EVENTS_PER_READ });
          for (const event of events) await frames.send({ type: "event", event: eventView(event) });
          after = events.at(-1)?.seq ?? after;
          if (events.length < EVENTS_PER_READ) await wakeup.wait();
        }
      });
    },
  });
}
