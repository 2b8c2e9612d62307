import type { SubmitReply } from "../../model/wire/api.ts";
import type { JobView } from "../../model/wire/views.ts";
import { plural } from "../../wording/values.ts";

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
