import type { JobId } from "../../model/base/ids.ts";
import { DEFAULT_STOP_GRACE_MS, LIMITS } from "../../model/base/limits.ts";
import { formatDuration, formatSize } from "../../model/base/quantities.ts";
import { ok, type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import { excess, GPUS, MEMORY, MILLI_CPUS } from "../../model/base/resources.ts";
import { hasEnded } from "../../model/base/states.ts";
import { amountOf } from "../../model/base/words.ts";
import type { JobDefinition, Shape } from "../../model/job/definition.ts";
import { type PolicyOptions, policyOf } from "../../model/job/policy.ts";
import type { AskedPart, Submission } from "../../model/job/submission.ts";
import type { JobRecord } from "../../model/records/job.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { warningContradiction } from "../../model/submission/job-checks.ts";
import type { Past } from "../../model/wire/requests.ts";
import { type Conditions, letDownBy } from "../state/indexes/dependencies.ts";
import { type Demand, demandOf } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { Admitted, Traits } from "../state/live/kind.ts";
import type { Person, Policy, Queue } from "../state/live/queue.ts";
import type { State } from "../state/state.ts";
import { ownedKey } from "../state/tables.ts";
import { findReservationFor } from "./binding.ts";
import { findJob } from "./lookup.ts";
import { chooseQueue } from "./placement-rules.ts";

/** The checks and defaults that a job meets on its way in. None changes anything. */

export function sorted<T>(record: Readonly<Record<string, T>> | undefined): [string, T][] {
  return Object.entries(record ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** Always written the same way, so that equal shapes have equal keys. */
function shapeOf({ needs, implied }: AskedPart, { cpusPerGpu, memoryPerGpu }: Policy): Shape {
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
  Object.assign(shape, implied);
  if (needs.exclusive) shape.exclusive = true;
  return shape;
}

/** A queue's default is for work that ends by itself. Its maximum holds for long-running tasks too, which then start again. */
export function timeLimitIn(
  { path, policy }: Queue,
  { timeLimitMs: askedMs, warning }: PolicyOptions,
  { longRunning }: Traits,
): Result<number | null> {
  const { defaultTimeMs = Number.POSITIVE_INFINITY, maxTimeMs = Number.POSITIVE_INFINITY } = policy;
  if (askedMs !== undefined && askedMs > maxTimeMs) {
    const [asked, most] = [formatDuration(askedMs), formatDuration(maxTimeMs)];
    return refuse("over_limit", `a time limit of ${asked} is more than the ${most} that ${path} allows`);
  }
  const limitMs = askedMs ?? (longRunning ? maxTimeMs : Math.min(defaultTimeMs, maxTimeMs));
  const problem = warningContradiction(warning, limitMs);
  if (problem) return refuse("invalid", askedMs ? problem : `${problem}, which ${path} gives to a job without --time`);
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
  if ((state.jobs.byUser.get(user)?.bytes ?? 0) + moreBytes < LIMITS.liveJobBytesPerUser) return undefined;
  const size = formatSize(LIMITS.liveJobBytesPerUser);
  return refuse(
    "over_limit",
    `the live jobs of ${user} take ${size} to describe, the most allowed; let some end first`,
  );
}

export function refuseTooManyJobs(state: State, user: string): Refused | undefined {
  const most = state.settings.maxLiveJobsPerUser;
  if ((state.jobs.byUser.get(user)?.jobs ?? 0) < most) return refuseTooManyBytes(state, user);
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

function refuseUnknownSecret(state: State, user: string, names: readonly string[]): Refused | undefined {
  const unknown = names.find((name) => !state.secrets.has(ownedKey({ user, name })));
  return unknown === undefined
    ? undefined
    : refuse("not_found", `you have no secret ${unknown}; set it with berth secret set ${unknown}`);
}

function define(state: State, { definition, work }: Submission, queue: Queue): Result<JobDefinition> {
  const limit = timeLimitIn(queue, definition.policy, state.kindOf(work).traits);
  if (!limit.ok) return limit;
  const { stopGraceMs = queue.policy.defaultGraceMs ?? DEFAULT_STOP_GRACE_MS } = definition.policy;
  return ok({
    ...definition,
    parts: definition.parts.map((part) => ({ shape: shapeOf(part, queue.policy), count: part.count })),
    policy: policyOf({ stopGraceMs, ...definition.policy, timeLimitMs: limit.value }),
  });
}

/** It changes nothing. `home` is the queue for a job that names none, in place of what the placement rules would say. */
export function admit(state: State, owner: UserRecord, submission: Submission, home?: string): Result<Admitted> {
  const { name: user, groups, admin } = owner;
  const asker = { user, groups, admin, queue: submission.queue, tags: submission.tags };
  const path = home && submission.queue === null ? ok(home) : chooseQueue(state.queues, asker);
  if (!path.ok) return path;
  const queue = state.queues.preview(path.value);
  const definition = define(state, submission, queue);
  if (!definition.ok) return definition;
  const demand = demandOf(definition.value, state.accessOf(user));
  const bound =
    submission.reservation === null ? ok(null) : findReservationFor(state, submission.reservation, owner, demand);
  if (!bound.ok) return bound;
  return (
    refuseUnknownSecret(state, user, definition.value.secrets) ??
    (bound.value || submission.program ? undefined : refuseOverQuota(queue, { user, groups }, demand)) ??
    ok({ owner, submission, queue: path.value, definition: definition.value, reservation: bound.value })
  );
}

/** For a job that another makes. If its reservation has ended, it is an ordinary job, as a waiting one would be. */
export function admitFor(state: State, { record }: Job, submission: Submission): Result<Admitted> {
  const reservation = state.reservations.has(submission.reservation ?? "") ? submission.reservation : null;
  return admit(state, state.users.get(record.user) as UserRecord, { ...submission, reservation }, record.queue);
}
