import { formatDuration } from "../../model/base/quantities.ts";
import { ok, type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import { covers } from "../../model/base/resources.ts";
import { counted, listed } from "../../model/base/words.ts";
import type { JobDefinition } from "../../model/job/definition.ts";
import { definitionWith, type JobTerms, publicKind, termsOf } from "../../model/records/job.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { isoTime, jobView } from "../../model/wire/record-views.ts";
import { countAsRunning } from "../allocation/accounts.ts";
import { planClearance } from "../allocation/clearance.ts";
import { windowAgainstStaying } from "../allocation/rules.ts";
import { refuseOverQuota, timeLimitIn } from "../lifecycle/admission.ts";
import { countJob } from "../lifecycle/jobs.ts";
import { findOwnLiveJob } from "../lifecycle/lookup.ts";
import { orderLimit } from "../lifecycle/orders.ts";
import { admitTo, chooseQueue, fullPath } from "../lifecycle/placement-rules.ts";
import { ensureQueue, finishDraining } from "../lifecycle/queues.ts";
import { redefine, withdraw } from "../lifecycle/redefine.ts";
import { survey } from "../scheduling/pass.ts";
import type { Attempt } from "../state/live/attempt.ts";
import { type Demand, demandOf } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import { CLEARANCE_MS } from "../state/live/reservation.ts";
import type { Handler, State } from "../state/state.ts";

/** `berth change`: new terms for a live job, checked as a submission's and a placement's would be. */

/** The placement rules hold for its owner as they would at submission. An administrator may overrule them. */
function destination(state: State, caller: UserRecord, job: Job, name: string): Result<string> {
  const { id, user, groups, queue } = job.record;
  if (fullPath(name) === queue) return ok(queue);
  const applicant = { user, groups, admin: caller.admin, queue: name, tags: {} };
  if (caller.admin && state.queues.get(fullPath(name))) return admitTo(state.queues, name, applicant);
  const path = chooseQueue(state.queues, applicant);
  if (!path.ok || path.value.endsWith(fullPath(name).slice("root".length))) return path;
  return refuse("forbidden", `the placement rules would put job ${id} in ${path.value}, not ${name}`);
}

function refuseStaying(state: State, attempt: Attempt, demand: Demand): Refused | undefined {
  const { node, record } = attempt;
  const ranMs = state.nowMs - record.placedAtMs;
  if (node.manager) return refuse("conflict", `job ${record.job} runs as a pod, whose time limit is fixed`);
  if (demand.limitMs <= ranMs) {
    return refuse(
      "conflict",
      `task ${record.index} has run for ${formatDuration(ranMs)} already; berth cancel stops it`,
    );
  }
  const window = demand.limitMs > attempt.demand.limitMs && windowAgainstStaying(attempt, demand, state.nowMs);
  if (!window) return undefined;
  const names = listed(window.reservations.map(({ name }) => name));
  const longestMs = Math.floor((window.atMs - CLEARANCE_MS - record.placedAtMs) / 1000) * 1000;
  const advice =
    longestMs > attempt.demand.limitMs ? `; the longest limit that fits is ${formatDuration(longestMs)}` : "";
  return refuse("conflict", `the reservation ${names} has ${node.name} from ${isoTime(window.atMs)}${advice}`);
}

/** A short limit gets work past a larger job's hold. Lengthening it afterwards would be a side door. */
function refuseDelaying(state: State, job: Job, demand: Demand): Refused | undefined {
  if (demand.limitMs <= job.demand.limitMs || job.attempts.size === 0 || demand.preemptible) return undefined;
  for (const { job: held, placements, atMs } of survey(state, job.reservation).byJob.values()) {
    const passed = ({ node, record }: Attempt): boolean =>
      placements.some((placement) => placement.node === node) &&
      held.queuedAtMs < record.placedAtMs &&
      !covers(record.resources, held.demand.total) &&
      record.placedAtMs + job.demand.plannedMs <= atMs &&
      record.placedAtMs + demand.plannedMs > atMs;
    if (held === job || ![...job.attempts].some(passed)) continue;
    const reason = `job ${job.record.id} started ahead of job ${held.record.id} because it would end by ${isoTime(atMs)}`;
    return refuse("conflict", `${reason}; only an administrator may let it run longer`);
  }
  return undefined;
}

function refuseDefinition(state: State, caller: UserRecord, job: Job, definition: JobDefinition): Refused | undefined {
  const demand = demandOf(definition, job.access);
  if (demand.limitMs === job.demand.limitMs) return undefined;
  for (const attempt of job.attempts) {
    const refusal = refuseStaying(state, attempt, demand);
    if (refusal) return refusal;
  }
  return caller.admin ? undefined : refuseDelaying(state, job, demand);
}

function move(state: State, job: Job, path: string): void {
  const from = job.queue;
  countAsRunning(state, job, false);
  countJob(state, job, -1);
  job.queue = ensureQueue(state, path);
  job.record.queue = path;
  job.forgetQuotas();
  countJob(state, job, 1);
  finishDraining(state, from);
}

function apply(state: State, job: Job, to: JobTerms, definition: JobDefinition): void {
  const retimed = definition.policy.timeLimitMs === job.policy.timeLimitMs ? [] : [...job.attempts];
  withdraw(state, job);
  if (to.queue !== job.record.queue) move(state, job, to.queue);
  Object.assign(job.record, { name: to.name, priority: to.priority });
  redefine(state, job, definition);
  for (const attempt of retimed) {
    attempt.record.timeLimitMs = to.timeLimitMs as number;
    state.attempts.save(attempt.record);
    orderLimit(state, attempt);
  }
  for (const node of new Set(retimed.map(({ node }) => node))) {
    planClearance(state, node);
    state.index.freed(node);
  }
  state.passDue = true;
}

export const change: Handler<"change"> = (state, caller, request, past) => {
  const found = findOwnLiveJob(state, caller, request.job, past);
  if (!found.ok) return found;
  const job = found.value;
  const [{ id, cancelled }, kind] = [job.record, publicKind(job.record)];
  if (kind !== "batch") return refuse("invalid", `job ${id} is a ${kind}; change its file and apply that`);
  if (cancelled) return refuse("conflict", `job ${id} has been cancelled`);
  const from = termsOf(job.record);
  const asked = { ...from, ...request.terms };
  if (job.traits.together && (asked.maxParallel ?? asked.maxFailures) !== (from.maxParallel ?? from.maxFailures)) {
    return refuse("invalid", `job ${id} is a gang, whose tasks start and fail together`);
  }
  const path = destination(state, caller, job, asked.queue);
  if (!path.ok) return path;
  const queue = state.queues.preview(path.value);
  const moved = path.value !== from.queue;
  if (moved && job.liveCount > 0) {
    const running = counted(job.liveCount, "task");
    return refuse(
      "conflict",
      `job ${id} has ${running} charged to ${from.queue}; suspend it, and move it when none is running`,
    );
  }
  const limit =
    moved || asked.timeLimitMs !== from.timeLimitMs
      ? timeLimitIn(queue, definitionWith(job.record, asked).policy, job.traits)
      : ok(from.timeLimitMs);
  if (!limit.ok) return limit;
  const to = { ...asked, queue: path.value, timeLimitMs: limit.value };
  const definition = definitionWith(job.record, to);
  const refusal =
    refuseDefinition(state, caller, job, definition) ??
    (moved && !job.reservation ? refuseOverQuota(queue, job.record, job.demand) : undefined);
  if (refusal) return refusal;
  job.record.submittedWith ??= from;
  state.emit({ type: "job.changed", job: id, by: caller.name, from, to });
  apply(state, job, to, definition);
  return ok(jobView(job.record));
};
