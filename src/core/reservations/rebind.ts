import type { JobId } from "../../model/base/ids.ts";
import { ok, type Result, refuse } from "../../model/base/refusal.ts";
import type { UserRecord } from "../../model/records/user.ts";
import type { Past } from "../../model/wire/requests.ts";
import { attach, detach, findReservation, refuseBinding } from "../lifecycle/binding.ts";
import { settle } from "../lifecycle/jobs.ts";
import { findOwnLiveJob } from "../lifecycle/lookup.ts";
import type { Job } from "../state/live/job.ts";
import type { Handler, State } from "../state/state.ts";
import { liveReservationView } from "./windows.ts";

function findOwnLiveJobs(state: State, caller: UserRecord, ids: JobId[], past: Past): Result<Job[]> {
  const jobs: Job[] = [];
  for (const id of new Set(ids)) {
    const found = findOwnLiveJob(state, caller, id, past);
    if (!found.ok) return found;
    jobs.push(found.value);
  }
  return ok(jobs);
}

export const rebind: Handler<"bind" | "unbind"> = (state, caller, request, past) => {
  const found = findReservation(state, request.name);
  if (!found.ok) return found;
  const reservation = found.value;
  const jobs = findOwnLiveJobs(state, caller, request.jobs, past);
  if (!jobs.ok) return jobs;
  for (const job of jobs.value) {
    if (job.traits.makesJobs) {
      return refuse(
        "invalid",
        `job ${job.record.id} is a ${job.record.kind}; give it its reservation when you submit it`,
      );
    } else if (request.type === "bind") {
      const refusal = refuseBinding(reservation, caller, job.demand);
      if (refusal) return refusal;
    } else if (job.reservation !== reservation) {
      return refuse("conflict", `job ${job.record.id} is not bound to ${reservation.name}`);
    }
  }
  for (const job of jobs.value) {
    if (request.type === "bind") attach(state, job, reservation);
    else detach(state, job);
    settle(state, job);
  }
  return ok(liveReservationView(reservation));
};
