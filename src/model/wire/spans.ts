import { toAmounts } from "../base/resources.ts";
import { type AttemptRecord, shownJobOf } from "../records/attempt.ts";
import { isoTime, isoTimeOrNull } from "./record-views.ts";
import type { TimelineSpan } from "./web-api.ts";

/** Null for what will never come, as far as anyone knows. */
export function isoTimeIfFinite(ms: number): string | null {
  return Number.isFinite(ms) ? isoTime(ms) : null;
}

/** An attempt as the timeline shows it: for as long as it held its capacity, and a step's under its workflow. */
export function spanOf(attempt: AttemptRecord, name: string, limitMs = Number.POSITIVE_INFINITY): TimelineSpan {
  return {
    attempt: attempt.id,
    job: shownJobOf(attempt),
    index: attempt.step?.task ?? attempt.index,
    name,
    user: attempt.user,
    amounts: toAmounts(attempt.resources),
    state: attempt.state,
    start: isoTime(attempt.placedAtMs),
    end: isoTimeOrNull(attempt.endedAtMs),
    limit: isoTimeIfFinite(limitMs),
  };
}
