import { counted } from "../../model/base/words.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import { type ElasticFleet, fleetsFor } from "../fleets/template.ts";
import type { Finding } from "../state/live/controller.ts";
import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";

function progressOf({ name, members, failure }: ElasticFleet, nowMs: number): string | undefined {
  const joining = members.filter((member) => member.state === "joining").length;
  if (joining > 0)
    return `the fleet ${name} is making ${counted(joining, "instance")}${failure ? `; the last try failed: ${failure.cause}` : ""}`;
  // Once its pause is over and it has ordered nothing, an old failure is not what the job waits for.
  return failure && (failure.retryAtMs > nowMs || members.some((member) => member.state === "destroying"))
    ? `the provider of the fleet ${name} is failing: ${failure.cause}; the next try is at ${isoTime(failure.retryAtMs)}`
    : undefined;
}

/** Adds what elastic fleets are doing for a job to the reason why the present nodes will not take it. */
export function withProvisioning(state: State, job: Job, finding: Finding): Finding {
  const fleets = job.reservation || job.demand.preemptible ? [] : fleetsFor(state, job.demand);
  const [reason, ...others] = fleets.flatMap((fleet) => progressOf(fleet, state.nowMs) ?? []);
  const full = fleets.filter(({ members, spec }) => members.length >= spec.max || spec.max < job.demand.size);
  const limits = full.map(({ name, spec }) => `the fleet ${name} may have ${counted(spec.max, "instance")} at most`);
  if (reason) return { code: "provisioning", reason, details: [...others, ...limits, finding.reason] };
  return { ...finding, details: [...(finding.details ?? []), ...limits] };
}
