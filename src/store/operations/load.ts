import type { TaskPageRecord } from "../../model/base/task-pages.ts";
import { type JobRecord, programHashOf } from "../../model/records/job.ts";
import type { QuorumRecord } from "../../model/records/quorum.ts";
import type { JobParts, Snapshot } from "../../model/records/stored-state.ts";
import type { StepRecord } from "../../model/records/workflow.ts";
import type { Past, PastQuery } from "../../model/wire/requests.ts";
import type { Reader } from "../sql/driver.ts";
import * as reads from "../sql/reads.ts";
import { attemptOf, recordOf } from "../sql/rows.ts";
import * as scans from "../sql/scans.ts";
import { TABLES } from "../sql/tables.ts";
import { type RequestRecord, StoreError } from "../store.ts";
import { readContent, readRecords, readSingleton, scanAll } from "./reading.ts";

const JOBS_PER_READ = 2000;

async function loadParts(view: Reader, jobs: JobRecord[]): Promise<JobParts> {
  const taskPages: TaskPageRecord[][] = [];
  const quorums: QuorumRecord[][] = [];
  const steps: StepRecord[][] = [];
  const programs: JobParts["programs"] = [];
  for (let at = 0; at < jobs.length; at += JOBS_PER_READ) {
    taskPages.push(await scanAll(view, scans.pagesOfJobs(jobs.slice(at, at + JOBS_PER_READ).map((job) => job.id))));
  }
  for (const { id, kind } of jobs) {
    if (kind === "verified") quorums.push(await scanAll(view, scans.partsOfJob(TABLES.quorums, id)));
    if (kind === "workflow") steps.push(await scanAll(view, scans.partsOfJob(TABLES.steps, id)));
  }
  for (const hash of new Set(jobs.flatMap((job) => programHashOf(job) ?? []))) {
    const text = await readContent(view, hash);
    if (text !== undefined) programs.push({ hash, program: JSON.parse(text) });
  }
  return { taskPages: taskPages.flat(), quorums: quorums.flat(), steps: steps.flat(), programs };
}

async function loadAwaited(view: Reader, jobs: JobRecord[]): Promise<JobRecord[]> {
  const live = new Set(jobs.map(({ id }) => id));
  const ended = [...new Set(jobs.flatMap(({ waitsFor }) => waitsFor))].filter((id) => !live.has(id));
  const records: JobRecord[][] = [];
  for (let at = 0; at < ended.length; at += JOBS_PER_READ)
    records.push(await readRecords(view, reads.jobsById(ended.slice(at, at + JOBS_PER_READ))));
  return records.flat();
}

/** Reads a page at a time, so that the event loop stays free to renew the lease. */
export async function load(view: Reader): Promise<Snapshot> {
  const identity = await readSingleton(view, "identity");
  if (!identity) throw new StoreError("unusable", "the store holds no cluster yet");
  const jobs = await scanAll<JobRecord>(view, scans.liveRecords(TABLES.jobs));
  return {
    incarnation: identity.incarnation,
    counters: (await readSingleton(view, "counters")) ?? null,
    queues: (await readSingleton(view, "queues")) ?? null,
    users: await scanAll(view, scans.records(TABLES.users)),
    credentials: await scanAll(view, scans.records(TABLES.credentials)),
    secrets: await scanAll(view, scans.records(TABLES.secrets)),
    templates: await scanAll(view, scans.records(TABLES.templates)),
    fleets: await scanAll(view, scans.records(TABLES.fleets)),
    nodes: await scanAll(view, scans.records(TABLES.nodes)),
    submitters: await scanAll(view, scans.records(TABLES.submitters)),
    apps: await scanAll(view, scans.liveRecords(TABLES.apps)),
    reservations: await scanAll(view, scans.liveRecords(TABLES.reservations)),
    jobs,
    awaited: await loadAwaited(view, jobs),
    ...(await loadParts(view, jobs)),
    attempts: (await scanAll(view, scans.liveAttempts(), attemptOf)).sort((a, b) => a.id - b.id),
    retained: await scanAll(view, scans.RETAINED_ATTEMPTS, attemptOf),
  };
}

export async function loadPast(
  reader: Reader,
  query: PastQuery & { requests: string[] },
): Promise<Past & { requests: RequestRecord[] }> {
  const statement = reads.past(query);
  const rows = statement ? await reader.query(statement) : [];
  const ofKind = (kind: string): typeof rows => rows.filter((row) => row[0] === kind);
  const whole = query.pagesOf.length > 0 ? await readRecords<JobRecord>(reader, reads.jobsById(query.pagesOf)) : [];
  return {
    jobs: ofKind("job").map(recordOf<JobRecord>),
    ...(await loadParts(reader, whole)),
    requests: ofKind("request").map(recordOf<RequestRecord>),
    apps: ofKind("app").map((row) => {
      const [user, id] = recordOf<[string, string]>(row);
      return { user, id, generation: row[1] as number };
    }),
  };
}
