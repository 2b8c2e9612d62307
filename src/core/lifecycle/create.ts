import type { JobId } from "../../model/base/ids.ts";
import type { CommonJobRecord } from "../../model/records/job.ts";
import type { Past } from "../../model/wire/requests.ts";
import { Job } from "../state/live/job.ts";
import type { Admitted, Traits } from "../state/live/kind.ts";
import { TaskTable } from "../state/live/task-table.ts";
import type { State } from "../state/state.ts";
import { joinApp } from "./apps.ts";
import { attach } from "./binding.ts";
import { makeLive, settle } from "./jobs.ts";
import { ensureQueue } from "./queues.ts";

/** Puts a job that is about to become live into the present generation of an application. */
export function enterApp(state: State, job: Job, id: string, past: Past): void {
  job.app = joinApp(state, job.record.user, id, past);
  job.record.app = { id, generation: job.app.record.generation };
}

function commonRecord(state: State, admitted: Admitted, { makesJobs }: Traits): CommonJobRecord {
  const { owner, submission, queue, definition } = admitted;
  return {
    id: ++state.counters.lastJob as JobId,
    name: submission.name,
    user: owner.name,
    groups: owner.groups,
    queue,
    app: null,
    priority: submission.priority,
    reservation: null,
    definition: makesJobs ? { ...definition, parts: [], indices: [], taskCount: 0, items: null } : definition,
    parent: null,
    state: "pending",
    reason: null,
    counts: { pending: 0, running: 0, succeeded: 0, failed: 0, cancelled: 0 },
    submittedAtMs: state.nowMs,
    startedAtMs: null,
    endedAtMs: null,
    waitingSinceMs: state.nowMs,
    waitsFor: [],
    cancelled: false,
    suspended: submission.suspended,
    countsAsRunning: false,
    nominations: [],
  };
}

/** The one way in for a job. `origin` is what its record has of how it came about: its dependencies, or its parent. */
export function create(state: State, admitted: Admitted, origin: Partial<CommonJobRecord>, past: Past): Job {
  const { submission, reservation } = admitted;
  const kind = state.kindOf(submission.work);
  const queue = ensureQueue(state, admitted.queue);
  const record = kind.newRecord(Object.assign(commonRecord(state, admitted, kind.traits), origin), submission);
  const { id, user, definition } = record;
  const job = new Job(record, new TaskTable(definition.taskCount), queue, kind, { program: submission.program });
  state.emit({ type: "job.submitted", job: id, user, queue: queue.path, tasks: definition.taskCount });
  if (record.suspended) state.emit({ type: "job.suspended", job: id, by: user });
  // The application and the reservation of a job that makes others are for those.
  if (submission.app !== null && !kind.traits.makesJobs) enterApp(state, job, submission.app, past);
  makeLive(state, job);
  if (reservation && !kind.traits.makesJobs) attach(state, job, reservation);
  settle(state, job);
  return job;
}
