import { LIMITS } from "../../model/base/limits.ts";
import { assert } from "../../model/base/refusal.ts";
import { MEMORY } from "../../model/base/resources.ts";
import type { Attempt } from "../state/live/attempt.ts";
import { partAt } from "../state/live/demand.ts";
import { type Addresses, NO_ADDRESSES } from "../state/outbox.ts";
import type { State } from "../state/state.ts";
import { ownedKey } from "../state/tables.ts";
import { OUTCOMES } from "./outcomes.ts";

/** Tells an attempt's node to start it: when it is placed, and again if the node's hello shows that it never heard. */
export function orderStart(
  state: State,
  attempt: Attempt,
  definition = attempt.job.record.definition,
  own: Addresses = NO_ADDRESSES,
): void {
  const { job, node, record } = attempt;
  if (!node.session) return;
  const { name: jobName, user } = job.record;
  const { timeLimitMs = null, stopGraceMs, warning } = definition.policy;
  const owner = state.users.get(user);
  assert(owner, "a user with live jobs cannot be removed");
  const part = partAt(job.demand, record.position);
  state.order(node, {
    type: "start",
    attempt: record.id,
    connection: node.session.connection,
    launcher: record.launcher,
    node: node.name,
    job: record.job,
    jobName,
    index: record.index,
    position: record.position,
    taskCount: definition.taskCount,
    restartCount: record.restartCount,
    payload: definition.payload,
    part,
    items: definition.items,
    unixUser: owner.unixUser,
    namesake: owner.namesake && owner.added?.seq,
    resources: record.resources,
    memoryLimitBytes: definition.parts[part]?.shape.resources[MEMORY] ?? null,
    gpus: record.gpus,
    timeLimitMs,
    stopGraceMs,
    stopBy: record.stopBy,
    warning,
    ...own,
    user,
    sealed: Object.fromEntries(
      definition.secrets.map((name) => [name, state.secrets.get(ownedKey({ user, name }))?.sealed ?? null]),
    ),
  });
}

const DISABLED_GRACE_MS = 3_000;

/** Only a task that is to run again has anything to save, and one that asks for that has saved it. */
export function isWarned({ job, record }: Attempt): boolean {
  if (record.stopCause === "requeue") return false;
  return job.policy.warning !== undefined && OUTCOMES[record.stopCause ?? "cancel"].verdict === "requeue";
}

export function orderStop(state: State, attempt: Attempt): void {
  const { demand, node, record } = attempt;
  const isForOthers = record.stopCause === "preemption" || record.stopCause === "drain";
  const graceMs = isForOthers ? Math.min(demand.graceMs, LIMITS.graceForOthersMs) : demand.graceMs;
  const stop = { type: "stop", attempt: record.id, graceMs } as const;

  // The grace and the warning are the owner's to choose, and must not prolong access that has been taken back.
  if (state.users.get(record.user)?.disabled)
    state.order(node, { ...stop, graceMs: Math.min(stop.graceMs, DISABLED_GRACE_MS) });
  else state.order(node, isWarned(attempt) ? { ...stop, warn: true } : stop);
}

export function orderLimit(state: State, { node, record }: Attempt): void {
  const { id: attempt, timeLimitMs } = record;
  if (timeLimitMs !== undefined) state.order(node, { type: "limit", attempt, timeLimitMs });
}
