import type { JobId } from "../../model/base/ids.ts";
import { assert } from "../../model/base/refusal.ts";
import { type JobRecord, programHashOf } from "../../model/records/job.ts";
import type { JobParts } from "../../model/records/stored-state.ts";
import type { StoredParts } from "./live/kind.ts";
import { TaskTable } from "./live/task-table.ts";
import type { State } from "./state.ts";

function byJob<T extends { job: JobId }>(records: readonly T[]): Map<JobId, T[]> {
  const lists = new Map<JobId, T[]>();
  for (const record of records) if (!lists.get(record.job)?.push(record)) lists.set(record.job, [record]);
  return lists;
}

/** Sorts what the store has given of many jobs, and then gives each job its own. */
export function partsByJob(state: State, stored: JobParts): (record: JobRecord) => StoredParts & { tasks: TaskTable } {
  const [pagesOf, quorumsOf, stepsOf] = [byJob(stored.taskPages), byJob(stored.quorums), byJob(stored.steps)];
  const programs = new Map(stored.programs.map(({ hash, program }) => [hash, program]));
  return (record) => {
    const { id, definition } = record;
    const hash = programHashOf(record);
    assert(!hash || programs.has(hash), `the program of job ${id} is stored`);
    return {
      tasks: new TaskTable(state.kindOf(record).traits.makesJobs ? 0 : definition.taskCount, pagesOf.get(id)),
      quorums: quorumsOf.get(id),
      steps: stepsOf.get(id),
      program: programs.get(hash ?? ""),
    };
  };
}
