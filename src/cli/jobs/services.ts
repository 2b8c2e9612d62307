import type { SubmitReply } from "../../model/wire/api.ts";
import type { JobView } from "../../model/wire/views.ts";
import { localTime, plural } from "../../wording/values.ts";

type ServiceView = NonNullable<JobView["service"]>;

/** A job as `submit` and `apply` print it. Only a service has a `url`. */
export type Submitted = JobView & Omit<SubmitReply, "job"> & { url?: string };

/** `3/4 ready, 1 updated`. */
export function describeReplicas({ ready, replicas, updated }: ServiceView): string {
  return `${ready}/${replicas} ready${updated < ready ? `, ${updated} updated` : ""}`;
}

export function describeScaling({ min, max }: ServiceView): string {
  return min === max ? plural(min, "replica") : `${min} to ${max} replicas`;
}

/** What applying a service did, and where it is served. */
export function describeApplied({ id, name, change, url }: Submitted, service: ServiceView): string {
  const outcome = {
    created: `is created, with ${describeScaling(service)}`,
    rollout: `is rolling out version ${service.version}`,
    settings: "has its new settings, and keeps its replicas",
    none: "is unchanged",
  }[change];
  return `service ${name} (job ${id}) ${outcome}: ${url}`;
}

type ScheduleView = NonNullable<JobView["schedule"]>;

/** `3 made, 2 succeeded`. */
export function describeRuns({ runs, succeeded, failed }: ScheduleView): string {
  return [`${runs} made`, succeeded && `${succeeded} succeeded`, failed && `${failed} failed`]
    .filter(Boolean)
    .join(", ");
}

/** What applying a schedule did, and when it is due. */
export function describeScheduled({ id, name, change, state }: Submitted, { nextAt }: ScheduleView): string {
  const outcome = change === "created" ? "is created" : change === "none" ? "is unchanged" : "is updated";
  const next = nextAt ? `its next run is at ${localTime(nextAt)}` : "it has no more runs";
  return `schedule ${name} (job ${id}) ${outcome}: ${state === "suspended" ? `it waits for \`berth resume ${id}\`` : next}`;
}
