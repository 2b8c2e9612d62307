import { ok, refuse } from "../../model/base/refusal.ts";
import { jobView } from "../../model/wire/record-views.ts";
import { settle } from "../lifecycle/jobs.ts";
import { findOwnLiveJob, refuseDisabledOwner } from "../lifecycle/lookup.ts";
import { setSuspended } from "../lifecycle/suspension.ts";
import type { Handler } from "../state/state.ts";

/** Resuming a suspended workflow leaves its pauses alone: it must not give an approval that nobody meant to. */
export const suspend: Handler<"suspend" | "resume"> = (state, caller, request, past) => {
  const found = findOwnLiveJob(state, caller, request.job, past);
  if (!found.ok) return found;
  const job = found.value;
  const disabled = request.type === "resume" && refuseDisabledOwner(state, job.record);
  if (disabled) return disabled;
  const aimed =
    request.type === "resume" && (request.step !== undefined || Object.keys(request.values ?? {}).length > 0);
  if (aimed && !job.controller.resumePaused)
    return refuse("invalid", `job ${request.job} is not a workflow, so it has no paused step`);
  if (request.type === "resume" && job.controller.resumePaused && (aimed || !job.record.suspended)) {
    const refusal = job.controller.resumePaused(request, caller.name);
    if (refusal) return refusal;
    settle(state, job);
  } else setSuspended(state, job, request.type === "suspend", caller.name);
  return ok(jobView(job.record));
};
