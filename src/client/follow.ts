import type { EventFrame, FollowEventsQuery, FollowFrame, FollowQuery } from "../model/wire/api.ts";
import type { EventView } from "../model/wire/views.ts";
import type { Connection } from "./transport/connection.ts";
import { type Content, type Endpoint, resumingFrames, type StreamOptions } from "./transport/streams.ts";

/** The two streams that a client can follow. Each keeps its position, from which it resumes after a break. */

export type JobFrame = Content<FollowFrame>;
export type JobEnd = Extract<FollowFrame, { type: "end" }>;
export type FollowOptions = FollowQuery & StreamOptions;

export async function* followJob(
  connection: Connection,
  jobPath: string,
  options: FollowOptions,
): AsyncGenerator<JobFrame> {
  const { output, follow, task, pace, cursor } = options;
  const endpoint: Endpoint = { path: `${jobPath}/follow`, query: { output, follow, task, pace, cursor } };
  for await (const frame of resumingFrames<FollowFrame>(connection, endpoint, options)) {
    // By the time of a resume, a name may mean a newer job.
    if (frame.type === "job") endpoint.path = `/v1/jobs/${frame.job.id}/follow`;
    if ("cursor" in frame) endpoint.query.cursor = frame.cursor;
    yield frame;
    if (frame.type === "end") return;
  }
}

export async function* followEvents(
  connection: Connection,
  options: FollowEventsQuery & StreamOptions,
): AsyncGenerator<EventView> {
  const query = { after: options.after, job: options.job };
  for await (const frame of resumingFrames<EventFrame>(connection, { path: "/v1/events/follow", query }, options)) {
    query.after = frame.type === "start" ? (query.after ?? frame.after) : frame.event.seq;
    if (frame.type === "event") yield frame.event;
  }
}
