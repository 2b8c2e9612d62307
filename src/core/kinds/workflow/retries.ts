import { LIMITS } from "../../../model/base/limits.ts";
import { holds, parseGoDuration, render } from "../../../model/expressions/text.ts";
import { ownScope } from "./scope.ts";
import { integer, renderAll } from "./values.ts";
import type { Step } from "./workflow.ts";

/** When a step that has just failed is to be tried again, if its template says that it is. */
export function nextTryAtMs(step: Step, nowMs: number): number | undefined {
  const { record, template } = step;
  const { retry } = template;
  const stopped = step.stop !== null && (step.stop !== record.stop || !record.stop.timedOut);
  if (!retry || record.kind === "loop" || stopped || !retry.on.some((outcome) => outcome === record.outcome))
    return undefined;
  // Its program has succeeded, and is not run again.
  if (record.run?.incomplete) return undefined;
  record.lastTry = {
    exitCode: `${record.run?.exitCode ?? -1}`,
    status: `${record.outcome}`,
    duration: `${Math.round((nowMs - (record.run?.sinceMs ?? record.startedAtMs ?? nowMs)) / 1000)}`,
    message: record.message ?? "",
  };
  const scope = ownScope(step, nowMs);
  if (retry.limit !== undefined && record.retries >= integer(render(retry.limit, scope), "its limit of retries"))
    return undefined;
  if (retry.when !== undefined && !holds(retry.when, scope)) return undefined;
  if (!retry.backoff) return nowMs;

  const { duration, factor = "1", cap, maxDuration } = renderAll(retry.backoff, scope);
  const growth = Math.min(LIMITS.durationMs, Math.max(1, integer(factor, "its factor of backoff")) ** record.retries);
  const waitMs = Math.min(parseGoDuration(duration) * growth, cap ? parseGoDuration(cap) : LIMITS.durationMs);
  const atMs = nowMs + Math.max(0, Math.round(waitMs));
  return maxDuration && atMs > (record.startedAtMs ?? nowMs) + parseGoDuration(maxDuration) ? undefined : atMs;
}
