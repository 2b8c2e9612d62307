import type { JobId } from "../../model/base/ids.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { formatDuration, formatSize } from "../../model/base/quantities.ts";
import { ok, type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import { excess, GPUS, MEMORY, MILLI_CPUS } from "../../model/base/resources.ts";
import { hasEnded } from "../../model/base/states.ts";
import { amountOf } from "../../model/base/words.ts";
import type { Shape } from "../../model/job/definition.ts";
import type { Submission } from "../../model/job/submission.ts";
import type { JobRecord } from "../../model/records/job.ts";
import { warningContradiction } from "../../model/submission/job-checks.ts";
import type { Past } from "../../model/wire/requests.ts";
import { type Conditions, letDownBy } from "../state/indexes/dependencies.ts";
import type { Demand } from "../state/live/demand.ts";
import type { Person, Policy, Queue } from "../state/live/queue.ts";
import type { State } from "../state/state.ts";
import { findJob } from "./lookup.ts";

/** The checks and defaults that a job meets on its way in. None changes anything. */

export function sorted<T>(record: Readonly<Record<string, T>> | undefined): [string, T][] {
  return Object.entries(record ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** Always written the same way, so that equal shapes have equal keys. */
export function shapeOf(
  { needs, ports }: Submission["parts"][number],
  { container, portable, port }: Submission,
  { cpusPerGpu, memoryPerGpu }: Policy,
): Shape {
  const { gpuModels: models = null, gpuMemory: memoryBytes = null, gpuVendor: vendor = null } = needs;
  const filtered = models !== null || memoryBytes !== null || vendor !== null;
  const gpus = needs.gpus ?? (filtered ? 1 : 0);
  const amounts: [string, number][] = [
    [MILLI_CPUS, Math.round(1000 * (needs.cpus ?? (gpus * (cpusPerGpu ?? 0) || 1)))],
    [MEMORY, needs.memory ?? gpus * (memoryPerGpu ?? 0)],
    [GPUS, gpus],
    ...sorted(needs.resources),
  ];
  const shape: Shape = { resources: Object.fromEntries(amounts.filter(([, amount]) => amount > 0)) };
  const labels = sorted(needs.on);
  if (labels.length > 0) shape.labels = Object.fromEntries(labels);
  if (filtered && gpus > 0) shape.gpu = { models, memoryBytes, vendor };
  if (needs.fleets) shape.fleets = [...new Set(needs.fleets)].sort();
  if (container) shape.container = true;
  if (portable) shape.portable = true;
  if (port !== null) shape.port = port;
  if (ports) shape.ports = ports;
  if (needs.exclusive) shape.exclusive = true;
  return shape;
}

/** A queue's default is for batch work. Its maximum holds for replicas too, which are then started again. */
export function timeLimitIn(
  { path, policy }: Queue,
  { timeLimitMs: askedMs, service, warning }: Pick<Submission, "timeLimitMs" | "service" | "warning">,
): Result<number | null> {
  const { defaultTimeMs = Number.POSITIVE_INFINITY, maxTimeMs = Number.POSITIVE_INFINITY } = policy;
  if (askedMs !== null && askedMs > maxTimeMs) {
    const [asked, most] = [formatDuration(askedMs), formatDuration(maxTimeMs)];
    return refuse("over_limit", `a time limit of ${asked} is more than the ${most} that ${path} allows`);
  }
  const limitMs = askedMs ?? (service ? maxTimeMs : Math.min(defaultTimeMs, maxTimeMs));
  const problem = warningContradiction(warning, limitMs);
  if (problem)
    return refuse("invalid", askedMs === null ? `${problem}, which ${path} gives to a job without --time` : problem);
  return ok(Number.isFinite(limitMs) ? limitMs : null);
}

/** Refuses a demand that would pass a quota even if nothing else ran. */
export function refuseOverQuota(queue: Queue, person: Person, demand: Demand): Refused | undefined {
  for (const { max, title } of queue.quotasFor(person, demand.preemptible)) {
    const resource = excess({}, demand.total, max);
    if (!resource) continue;
    const [asked, most] = [demand.total, max].map((amounts) => amountOf(resource, amounts[resource] as number));
    return refuse("over_limit", `the job needs ${asked} at once, but ${title} is ${most}`);
  }
  return undefined;
}

export function refuseTooManyBytes(state: State, user: string, moreBytes = 0): Refused | undefined {
  if ((state.liveByUser.get(user)?.bytes ?? 0) + moreBytes < LIMITS.liveJobBytesPerUser) return undefined;
  const size = formatSize(LIMITS.liveJobBytesPerUser);
  return refuse(
    "over_limit",
    `the live jobs of ${user} take ${size} to describe, the most allowed; let some end first`,
  );
}

export function refuseTooManyJobs(state: State, user: string): Refused | undefined {
  const most = state.settings.maxLiveJobsPerUser;
  if ((state.liveByUser.get(user)?.jobs ?? 0) < most) return refuseTooManyBytes(state, user);
  return refuse("over_limit", `${user} has ${most} live jobs, the most allowed; an array counts as one job`);
}

/** Which of `awaited` a job must still wait for, and whether one has ended so that it can never start. */
export function openDependencies(
  state: State,
  awaited: readonly JobId[],
  conditions: Conditions,
  past: Past,
): Result<{ waitsFor: JobRecord["waitsFor"]; doomed: string | null }> {
  const waitsFor: JobId[] = [];
  let doomed: string | null = null;
  for (const id of new Set(awaited)) {
    const found = findJob(state, id, past);
    if (!found.ok) return refuse("not_found", `the job cannot wait for job ${id}: ${found.refusal.message}`);
    const ended = hasEnded(found.value.state);
    const reason = ended ? letDownBy(found.value, conditions) : undefined;
    if (!ended || reason) waitsFor.push(id);
    doomed ??= reason ?? null;
  }
  return ok({ waitsFor, doomed });
}
