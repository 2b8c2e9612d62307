import type { AttemptId } from "../../model/base/ids.ts";
import { assert } from "../../model/base/refusal.ts";
import type { AttemptRecord } from "../../model/records/attempt.ts";
import { planClearance } from "../allocation/clearance.ts";
import type { Executor } from "../scheduling/gate.ts";
import { restartWait } from "../scheduling/waiting.ts";
import type { BookedAllocation } from "../state/live/allocation.ts";
import { type Attempt, attemptOf } from "../state/live/attempt.ts";
import type { Assignment } from "../state/live/controller.ts";
import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";
import { tellApp } from "./apps.ts";
import { settle } from "./jobs.ts";

function newRecord(state: State, allocation: BookedAllocation, assignment: Assignment): AttemptRecord {
  const { job, node, resources, devices, ports, reservation } = allocation;
  const { id, user, queue, step } = job.record;
  const { position } = assignment;
  assert(node.session, "an open node has a session");
  return {
    id: ++state.counters.lastAttempt as AttemptId,
    job: id,
    index: job.indices.indexAt(position),
    restartCount: job.tasks.triesAt(job.traits.together ? 0 : position).attempts,
    user,
    queue,
    reservation,
    node: node.name,
    launcher: node.session.launcher,
    resources,
    gpus: devices.map((device) => device.id),
    ports: [...ports],
    ...assignment,
    ...(step && { step }),
    stopBy: null,
    state: "starting",
    stopCause: null,
    placedAtMs: state.nowMs,
    startedAtMs: null,
    endedAtMs: null,
    placedSeq: state.nextSeq(),
    endedSeq: null,
    epoch: state.settings.epoch,
    exitCode: null,
    reason: null,
    message: null,
    cpuMs: null,
    peakMemoryBytes: null,
    stdout: null,
    stderr: null,
  };
}

function startAttempt(state: State, allocation: BookedAllocation, assignment: Assignment): Attempt {
  const { job, node } = allocation;
  const attempt = attemptOf(newRecord(state, allocation, assignment), allocation);
  state.attempts.add(attempt);
  state.attempts.save(attempt.record);
  job.controller.track?.(attempt);
  planClearance(state, node, attempt);
  job.controller.orderStart(attempt);
  return attempt;
}

/** The only function that creates attempts: one in each allocation that the gate has booked for a job. */
export function startAttempts(state: State, job: Job, allocations: readonly BookedAllocation[]): Attempt[] {
  const { record, reservation } = job;
  if (record.startedAtMs === null) state.emit({ type: "job.started", job: record.id });
  record.startedAtMs ??= state.nowMs;
  if (reservation?.record.used === false) {
    reservation.record.used = true;
    state.reservations.save(reservation);
  }
  if (job.app) tellApp(state, job.app, "work-started");
  const assignments = job.controller.assign(allocations);
  const attempts = allocations.map((allocation, rank) =>
    startAttempt(state, allocation, assignments[rank] as Assignment),
  );
  restartWait(state, job);
  settle(state, job);
  return attempts;
}

export function executorFor(state: State): Executor {
  return {
    start: (job, allocations) => void startAttempts(state, job, allocations),
    settle: (job) => settle(state, job),
  };
}
