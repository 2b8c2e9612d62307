import type { Hash, JobId } from "../../model/base/ids.ts";
import type { PublicKind } from "../../model/base/states.ts";
import type { JobDefinition, Shape } from "../../model/job/definition.ts";
import type { TaskOutputs } from "../../model/job/file-spec.ts";
import { type PolicyView, policyOf } from "../../model/job/policy.ts";
import type { Needs } from "../../model/job/spec.ts";
import type { StopWhen, Submission, Work } from "../../model/job/submission.ts";
import type { PlaceholderRecord } from "../../model/kube/spec.ts";
import type { CommonJobRecord, GangPlacement, Nomination, ScheduleRecord, Verdict } from "../../model/records/job.ts";
import type { ServiceRecord } from "../../model/records/service.ts";
import type { Transaction } from "../sql/driver.ts";
import { recordOf } from "../sql/rows.ts";
import * as scans from "../sql/scans.ts";
import { TABLES, type Table } from "../sql/tables.ts";
import { pages } from "./reading.ts";

/** Turns the jobs and steps of version 1 of the store into those of version 2. */

/** The policy's options lay among the other fields, and so did the marks of a gang and of a verified job. */
type OldDefinition = Omit<JobDefinition, "parts" | "policy"> &
  Partial<PolicyView> & {
    gang: { stopWhen: StopWhen } | null;
    verify?: { copies: number; share: number; seed: string } | null;
  };

type OldParts = { parts: { shape: Shape & { pod?: Shape["kube"] }; count: number }[]; stopGraceMs: number };

type OldRun = OldDefinition &
  Omit<Submission, "work" | "definition"> & {
    parts: { needs: Needs; count: number; ports?: number[] }[];
    container: boolean;
    portable: boolean;
  };

interface OldJob extends Omit<CommonJobRecord, "definition"> {
  kind: PublicKind;
  definition: OldDefinition & OldParts;
  service?: Omit<ServiceRecord, "earlier"> & { earlier: Record<number, OldDefinition & OldParts> };
  schedule?: Omit<ScheduleRecord, "run"> & { run: OldRun };
  program?: Hash;
  holder?: PlaceholderRecord;
  firedBy?: JobId;
  distrusted?: string[];
  seated: boolean;
  gangPlacement: GangPlacement | null;
  gangVerdict: Verdict | null;
  rooms: Nomination[];
}

/** The fields are in the order in which a submission has them, so that applying an unchanged file changes nothing. */
function shared(old: OldDefinition): Omit<Submission["definition"], "parts"> {
  const { verify, indices, taskCount, payload, items, secrets, after, afterAny, afterFailure, startAtMs } = old;
  // A run had null for the queue's grace.
  const policy = policyOf({ ...old, stopGraceMs: old.stopGraceMs ?? undefined });
  return {
    copies: verify?.copies,
    indices,
    taskCount,
    payload,
    items,
    secrets,
    policy,
    after,
    afterAny,
    afterFailure,
    startAtMs,
  };
}

function definitionFrom(old: OldDefinition & OldParts): object {
  return {
    parts: old.parts.map(({ shape: { pod, ...shape }, count }) => ({ shape: { ...shape, kube: pod }, count })),
    ...shared(old),
  };
}

function runFrom(old: OldRun, isWorkflow: boolean): ScheduleRecord["run"] {
  const { name, queue, app, tags, priority, reservation, suspended, blobs, verify, gang } = old;
  const ofTasks: Work = verify
    ? { kind: "verified", share: verify.share }
    : gang
      ? { kind: "gang", ...gang }
      : { kind: "batch" };
  const parts = old.parts.map(({ needs, count, ports }) => ({
    needs,
    count,
    implied: { container: old.container || undefined, portable: old.portable || undefined, ports },
  }));
  const work: Work = isWorkflow ? { kind: "workflow" } : ofTasks;
  return {
    name,
    queue,
    app,
    tags,
    priority,
    reservation,
    suspended,
    work,
    definition: { parts, ...shared(old) },
    blobs,
  };
}

function jobFrom(old: OldJob): object {
  const {
    service,
    schedule,
    program,
    holder,
    firedBy,
    distrusted = [],
    seated,
    gangPlacement,
    gangVerdict,
    rooms,
    ...kept
  } = old;
  const { gang, verify } = old.definition;
  const earlier = Object.entries(service?.earlier ?? {}).map(([version, definition]) => [
    version,
    definitionFrom(definition),
  ]);
  return {
    ...kept,
    definition: definitionFrom({ ...old.definition, verify: verify ?? schedule?.run.verify }),
    parent: old.step?.workflow ?? firedBy ?? null,
    countsAsRunning: seated,
    nominations: rooms,
    ...(gang && { kind: "gang", gang: { ...gang, placement: gangPlacement, verdict: gangVerdict } }),
    ...(verify && { kind: "verified", verify: { share: verify.share, seed: verify.seed, distrusted } }),
    ...(holder && { kind: "placeholder", placeholder: holder }),
    ...(service && { service: { ...service, earlier: Object.fromEntries(earlier) } }),
    ...(schedule && { schedule: { ...schedule, run: runFrom(schedule.run, program !== undefined) } }),
  };
}

function stepFrom({ seated, run, ...kept }: { seated: boolean; run?: { harvest?: TaskOutputs } }): object {
  return { ...kept, holdsLocks: seated, run: run && { ...run, harvest: undefined, outputs: run.harvest } };
}

async function rewrite<Old>(transaction: Transaction, table: Table, upgrade: (old: Old) => object): Promise<void> {
  for await (const old of pages(transaction, scans.wholeRows(table))) {
    const rows = old.map((row) => row.with(-1, JSON.stringify(upgrade(recordOf<Old>(row)))));
    await transaction.run([{ table, rows }]);
  }
}

/** It follows the statements of version 2, which read the records as they were. */
export async function upgradeRecordsOfVersion1(transaction: Transaction): Promise<void> {
  await rewrite(transaction, TABLES.jobs, jobFrom);
  await rewrite(transaction, TABLES.steps, stepFrom);
}
