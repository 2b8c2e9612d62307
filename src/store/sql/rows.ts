import type { JobId } from "../../model/base/ids.ts";
import { GPUS, MEMORY, MILLI_CPUS } from "../../model/base/resources.ts";
import { isOnNode } from "../../model/base/results.ts";
import type { TaskPageRecord } from "../../model/base/task-pages.ts";
import type { QueuesRecord, SubmitterRecord } from "../../model/queue/records.ts";
import type { AppRecord } from "../../model/records/app.ts";
import type { AttemptRecord, OutputRef } from "../../model/records/attempt.ts";
import type { ClusterEvent } from "../../model/records/events.ts";
import type { JobRecord } from "../../model/records/job.ts";
import type { QuorumRecord } from "../../model/records/quorum.ts";
import type { ClusterIdentity, Counters } from "../../model/records/stored-state.ts";
import { type StepRecord, stepState } from "../../model/records/workflow.ts";
import type { ReservationRecord } from "../../model/reservation/record.ts";
import { sha256 } from "../../platform/hash.ts";
import type { RequestRecord } from "../store.ts";
import type { Row, Value } from "./sql.ts";
import { subjectOf } from "./subjects.ts";
import { toStored } from "./text.ts";

/** Turns records into rows, in the order of the columns in tables.ts, and back. */

export interface PruneMark {
  /** The history is whole after this point. */
  seq: number;
  atMs: number;
  /** Events up to here have been looked at. */
  sweptSeq: number;
}

export interface Singletons {
  identity: ClusterIdentity;
  counters: Counters;
  queues: QueuesRecord;
  pruned: PruneMark;
}

const json = JSON.stringify;

/** PostgreSQL cannot index long values, so a key of any length is stored as its hash. */
export function digest(...parts: string[]): string {
  return sha256(json(parts));
}

export function appKey({ user, id }: { user: string; id: string }): string {
  return json([user, id]);
}

function whole(ms: number | null): number | null {
  return ms === null ? null : Math.floor(ms);
}

export function singletonRow<Name extends keyof Singletons>(name: Name, record: Singletons[Name]): Row {
  return [name, json(record)];
}

export function namedRow(record: { name: string }): Row {
  return [toStored(record.name), json(record)];
}

/** A secret or a template. */
export interface Owned {
  user: string | null;
  name: string;
}

export function ownedKey({ user, name }: Owned): string {
  return json([user, name]);
}

export function ownedRow(record: Owned): Row {
  return [toStored(ownedKey(record)), json(record)];
}

export function submitterRow(record: SubmitterRecord): Row {
  return [digest(record.queue, record.user), json(record)];
}

export function appRow(app: AppRecord): Row {
  const endedMs = app.state === "completed" ? (app.completesAtMs ?? app.createdAtMs) : null;
  return [appKey(app), app.generation, whole(app.createdAtMs), whole(endedMs), json(app)];
}

export function reservationRow(reservation: ReservationRecord): Row {
  return [reservation.id, whole(reservation.endedAtMs), json(reservation)];
}

export function jobRow(job: JobRecord): Row {
  const names = [job.user, job.name, job.queue].map(toStored);
  const parents = job.step ? [job.parent, null] : [null, job.parent];
  return [job.id, ...names, job.app && toStored(job.app.id), ...parents, job.state, whole(job.endedAtMs), json(job)];
}

export function taskPageRow(page: TaskPageRecord): Row {
  return [page.job, page.page, json(page)];
}

export function quorumRow(quorum: QuorumRecord): Row {
  return [quorum.job, quorum.position, json(quorum)];
}

/** A step of an earlier try has no state to be found by, just as it is in none of its workflow's counts. */
export function stepRow(step: StepRecord): Row {
  return [step.job, step.number, step.task, step.superseded ? null : stepState(step), json(step)];
}

export function hasOutput(attempt: AttemptRecord): boolean {
  return attempt.stdout !== null || attempt.stderr !== null;
}

/** The column `missing`, which is null where an attempt's results are whole. */
export const MISSING = { forGood: 1, onNode: 2 } as const;

/** Output has a table of its own, so that scans of attempts do not wade through it. */
export function attemptRow(attempt: AttemptRecord): Row {
  const { resources, step, job, position } = attempt;
  return [
    attempt.id,
    ...(step ? [step.workflow, step.task, job, position] : [job, position, null, null]),
    toStored(attempt.user),
    toStored(attempt.queue),
    resources[MILLI_CPUS] ?? 0,
    resources[MEMORY] ?? 0,
    resources[GPUS] ?? 0,
    toStored(attempt.node),
    whole(attempt.placedAtMs),
    whole(attempt.endedAtMs),
    attempt.endedSeq,
    attempt.missing ? MISSING[attempt.missing.some(isOnNode) ? "onNode" : "forGood"] : null,
    json(hasOutput(attempt) ? { ...attempt, stdout: null, stderr: null } : attempt),
  ];
}

export function outputRow({ id, stdout, stderr }: AttemptRecord): Row {
  const blobOf = (output: OutputRef | null): Value => (output && "blob" in output ? output.blob : null);
  return [id, blobOf(stdout), blobOf(stderr), json({ stdout, stderr })];
}

/** The workflow of each step's job in a commit. A job that has an event or gains jobReferences is always in it. */
export type Workflows = ReadonlyMap<JobId | null, JobId>;

export function eventRow(event: ClusterEvent, workflows: Workflows): Row {
  const job = "job" in event ? event.job : null;
  const workflow = workflows.get(job);
  return [event.seq, whole(event.atMs), ...(workflow ? [workflow, job] : [job, null]), subjectOf(event), json(event)];
}

export function requestRow(request: RequestRecord): Row {
  return [digest(request.key), whole(request.atMs), json(request)];
}

/** The record in a row's last column. */
export function recordOf<T>(row: Row): T {
  return JSON.parse(row.at(-1) as string);
}

/** From a row that ends in the output's record, if there is one, and the attempt's. */
export function attemptOf(row: Row): AttemptRecord {
  const attempt = recordOf<AttemptRecord>(row);
  const output = row.at(-2) as string | null;
  return output === null ? attempt : Object.assign(attempt, JSON.parse(output));
}
