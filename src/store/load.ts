import type { JobRecord, Snapshot, TaskPageRecord } from "../model/records.ts";
import type { Past, PastQuery } from "../model/requests.ts";
import type { Reader } from "./driver.ts";
import { pages, readSingleton, scanAll } from "./reading.ts";
import * as reads from "./sql/reads.ts";
import { attemptOf, recordOf } from "./sql/rows.ts";
import * as scans from "./sql/scans.ts";
import { TABLES } from "./sql/tables.ts";
import { type RequestRecord, StoreError } from "./store.ts";

async function loadJobs(view: Reader): Promise<Pick<Snapshot, "jobs" | "taskPages">> {
  const jobs: JobRecord[] = [];
  const taskPages: TaskPageRecord[][] = [];
  for await (const rows of pages(view, scans.liveRecords(TABLES.jobs))) {
    const batch = rows.map(recordOf<JobRecord>);
    jobs.push(...batch);
    taskPages.push(await scanAll(view, scans.pagesOfJobs(batch.map((job) => job.id))));
  }
  return { jobs, taskPages: taskPages.flat() };
}

/** Reads a page at a time, so that the event loop stays free to renew the lease. */
export async function load(view: Reader): Promise<Snapshot> {
  const identity = await readSingleton(view, "identity");
  if (!identity) throw new StoreError("unusable", "the store holds no cluster yet");
  return {
    incarnation: identity.incarnation,
    counters: (await readSingleton(view, "counters")) ?? null,
    queues: (await readSingleton(view, "queues")) ?? null,
    users: await scanAll(view, scans.records(TABLES.users)),
    secrets: await scanAll(view, scans.records(TABLES.secrets)),
    fleets: await scanAll(view, scans.records(TABLES.fleets)),
    nodes: await scanAll(view, scans.records(TABLES.nodes)),
    standings: await scanAll(view, scans.records(TABLES.standings)),
    apps: await scanAll(view, scans.liveRecords(TABLES.apps)),
    reservations: await scanAll(view, scans.liveRecords(TABLES.reservations)),
    ...(await loadJobs(view)),
    attempts: (await scanAll(view, scans.liveAttempts(), attemptOf)).sort((a, b) => a.id - b.id),
  };
}

export async function recall(
  reader: Reader,
  query: PastQuery & { requests: string[] },
): Promise<Past & { requests: RequestRecord[] }> {
  const statement = reads.past(query);
  const rows = statement ? await reader.query(statement) : [];
  const ofKind = (kind: string): typeof rows => rows.filter((row) => row[0] === kind);
  return {
    jobs: ofKind("job").map(recordOf<JobRecord>),
    taskPages: ofKind("page").map(recordOf<TaskPageRecord>),
    requests: ofKind("request").map(recordOf<RequestRecord>),
    apps: ofKind("app").map((row) => {
      const [user, id] = recordOf<[string, string]>(row);
      return { user, id, generation: row[1] as number };
    }),
  };
}
