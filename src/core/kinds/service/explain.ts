import { counted } from "../../../model/base/words.ts";
import type { ServiceRecord } from "../../../model/records/service.ts";
import { isoTime } from "../../../model/wire/record-views.ts";
import type { Finding } from "../../state/live/controller.ts";
import type { Job } from "../../state/live/job.ts";
import type { State } from "../../state/state.ts";

/** What a service is doing while it wants no start. Failures quote its command and its probes, so they need `inside`. */
export function serviceProgress(state: State, job: Job, service: ServiceRecord, inside: boolean): Finding {
  const { wanted, ready, updated, version, lastFailure, slots } = service;
  const restartsMs = slots.flatMap((slot) => (slot && slot.restartAtMs > state.nowMs ? slot.restartAtMs : []));
  const complaints = [...job.attempts].flatMap(({ record }) => record.replica?.complaint ?? []);
  const details = [...new Set(complaints.map((complaint) => `a probe failed${inside ? `: ${complaint}` : ""}`))];
  if (restartsMs.length > 0) {
    const startsAtMs = Math.min(...restartsMs);
    const cause = inside ? ` (${lastFailure ?? "earlier"})` : "";
    const reason = `a replica failed${cause}, and starts again at ${isoTime(startsAtMs)}`;
    return { code: "backoff", reason, details, startsAtMs, suggestions: [`berth logs ${job.record.id}`] };
  }
  if (wanted === 0)
    return {
      code: "running",
      reason: `it is scaled to zero${service.settings.scaling ? " until a request arrives" : ""}`,
    };
  if (updated >= wanted) return { code: "running", reason: `it has ${counted(ready, "replica")} ready` };
  const earlier = ready > updated ? `, and ${ready - updated} of an earlier version` : "";
  return {
    code: "rollout",
    reason: `${updated} of ${counted(wanted, "replica")} of version ${version} are ready${earlier}`,
    details,
  };
}
