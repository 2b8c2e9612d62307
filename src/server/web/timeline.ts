import type { JobId } from "../../model/base/ids.ts";
import { InputError } from "../../model/base/refusal.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import { spanOf } from "../../model/wire/spans.ts";
import type { Timeline, TimelineQuery, TimelineSpan } from "../../model/wire/web-api.ts";
import type { RequestScope } from "../api/request-scope.ts";

/** Ended attempts in one answer. They are shared among its nodes, so a small cluster shows more of each. */
const MAX_ENDED = 8_000;
const MAX_ENDED_PER_NODE = 2_000;

export async function readTimeline(scope: RequestScope, query: TimelineQuery): Promise<Timeline> {
  const { store } = scope;
  const [fromMs, toMs] = [Date.parse(query.from), Date.parse(query.to)];
  if (fromMs >= toMs) throw new InputError(`from: ${query.from} is not earlier than to, ${query.to}`);
  const timeline = await scope.read((reader) => reader.timeline(query, fromMs, toMs));
  const limit = Math.min(MAX_ENDED_PER_NODE, Math.floor(MAX_ENDED / timeline.rows.length));
  const unnamed: TimelineSpan[] = [];
  for (const row of timeline.rows) {
    const ended = await store.endedOnNode(row.node.name, fromMs, toMs, limit + 1);
    const leftOut = ended.splice(limit)[0];
    if (leftOut) row.crowdedUntil = isoTime(leftOut.endedAtMs as number);
    // One that has ended since the core was asked is in both lists.
    const ids = new Set<number>(ended.map(({ id }) => id));
    const spans = ended.map((attempt) => spanOf(attempt, ""));
    row.spans = [...spans, ...row.spans.filter(({ attempt }) => !ids.has(attempt))].sort(
      (a, b) => a.attempt - b.attempt,
    );
    unnamed.push(...spans);
  }
  const names = await store.jobNames([...new Set(unnamed.map(({ job }) => job as JobId))]);
  for (const span of unnamed) span.name = names.get(span.job as JobId) ?? "";
  return timeline;
}
