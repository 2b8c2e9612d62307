import { z } from "zod";
import type { JobId } from "../../model/base/ids.ts";
import { label } from "../../model/base/names.ts";
import { type JobRecord, publicKind } from "../../model/records/job.ts";
import { lastJobBefore } from "../../model/records/ownership.ts";
import type { UserRecord } from "../../model/records/user.ts";
import type { StoreQueries } from "../../store/store.ts";
import { HttpRefusal } from "../http/errors.ts";

export const jobRefSchema = z.object({
  ref: label.describe(
    "A job's id, or a name: your live job of that name, else your latest, else the pod NAMESPACE/NAME",
  ),
});

interface Referring {
  user: UserRecord;
  scope: { store: StoreQueries };
  params: { ref: string };
}

const ID = /^\d{1,15}$/;
const MAX_NAMESAKES = 100;

export async function findJob({ user, scope: { store }, params: { ref } }: Referring): Promise<JobRecord> {
  if (ID.test(ref)) return (await store.job(Number(ref) as JobId)) ?? noSuchJob(ref);
  const filter = { user: user.name, after: lastJobBefore(user), name: ref, limit: 1 };
  const job = (await store.jobs({ ...filter, live: true }))[0] ?? (await store.jobs(filter))[0];
  if (job) return job;
  // A pod is named NAMESPACE/NAME, and is seldom the caller's own.
  const namesakes = ref.includes("/") ? await store.jobs({ name: ref, limit: MAX_NAMESAKES }) : [];
  const pod = namesakes.find((job) => publicKind(job) === "pod");
  if (pod) return pod;
  throw new HttpRefusal("not_found", `you have no job named ${JSON.stringify(ref)}; berth ps -a lists jobs`);
}

/** An id is not looked up: the core does that, in the same step as the change. */
export async function findJobId(request: Referring): Promise<JobId> {
  const { ref } = request.params;
  return ID.test(ref) ? (Number(ref) as JobId) : (await findJob(request)).id;
}

export function noSuchJob(id: string | number): never {
  throw new HttpRefusal("not_found", `there is no job ${id}; berth ps -a lists jobs`);
}
