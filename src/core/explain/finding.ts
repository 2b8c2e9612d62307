import { formatDuration } from "../../model/base/quantities.ts";
import type { WhyView } from "../../model/wire/views.ts";

/** One answer to "why does it wait?". */
export type Finding = Pick<WhyView, "code" | "reason"> &
  Partial<Pick<WhyView, "details" | "suggestions" | "hold" | "upload">> & { startsAtMs?: number };

/** Advice that must still hold when it has been read and typed, so it leaves a margin and rounds down. */
export function limitThatFits(gapMs: number): string | undefined {
  const stepMs = gapMs > 600_000 ? 60_000 : 1000;
  const limitMs = Math.floor((gapMs - Math.min(30_000, gapMs / 5)) / stepMs) * stepMs;
  return limitMs > 0 ? formatDuration(limitMs) : undefined;
}
