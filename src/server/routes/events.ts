import { z } from "zod";
import type { JobId } from "../../model/base/ids.ts";
import { type EventFrame, eventFrameSchema, eventsQuerySchema, followEventsQuerySchema } from "../../model/wire/api.ts";
import { eventViewSchema } from "../../model/wire/views.ts";
import type { StoreQueries } from "../../store/store.ts";
import { type Api, replies, streams } from "../api/api.ts";
import { NDJSON, streamFrames } from "../api/frame-stream.ts";
import { viewsOf } from "../api/json-pieces.ts";
import { commitsOf } from "../follow/commits.ts";
import { Wakeup } from "../follow/wakeup.ts";
import { eventView } from "../views/events.ts";
import { noSuchJob } from "../views/job-refs.ts";
import type { ServerContext } from "./context.ts";

async function lastSeq(store: StoreQueries): Promise<number> {
  for await (const [event] of store.eventsInParts({ limit: 1 })) if (event) return event.seq;
  return 0;
}

export function eventRoutes(api: Api, context: ServerContext): void {
  api.get("/v1/events", {
    schema: {
      summary: "List events, oldest first",
      querystring: eventsQuerySchema,
      response: replies(z.array(eventViewSchema)),
    },
    handler: async ({ query, user, scope: { store } }) => {
      const job = query.job as JobId | undefined;
      if (job !== undefined && !(await store.job(job))) noSuchJob(job);
      return viewsOf(store.eventsInParts({ ...query, job }), (event) => eventView(event, user));
    },
  });

  api.get("/v1/events/follow", {
    schema: {
      summary: "Follow events",
      querystring: followEventsQuerySchema,
      response: streams(NDJSON, "One frame a line", eventFrameSchema),
    },
    handler: async ({ leader, query, user, scope: { store } }, reply) => {
      const job = query.job as JobId | undefined;
      let after = query.after ?? (await lastSeq(store));
      await streamFrames<EventFrame>(reply, context, leader, async (frames) => {
        const wakeup = new Wakeup(frames.signal);
        commitsOf(leader).onEvents(() => wakeup.wake(), frames.signal);
        await frames.send({ type: "start", after });
        /** Says whether there may be more. What a slow follower cannot take yet is dropped, and read again. */
        const sendSome = async (): Promise<boolean> => {
          for await (const events of store.eventsInParts({ after, job, limit: Number.POSITIVE_INFINITY })) {
            for (const event of events) {
              after = event.seq;
              if (!frames.write({ type: "event", event: eventView(event, user) })) return true;
            }
          }
          return false;
        };
        for (;;) await ((await sendSome()) ? frames.writable() : wakeup.wait());
      });
    },
  });
}
