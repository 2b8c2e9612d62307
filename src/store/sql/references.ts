import type { Hash, JobId } from "../../model/base/ids.ts";
import type { Changes, Content, JobReferences } from "../../model/records/stored-state.ts";
import type { Write } from "./driver.ts";
import type { Workflows } from "./rows.ts";
import { type Row, type Sql, sql, verbatim } from "./sql.ts";
import { TABLES, type Table } from "./tables.ts";
import { toStored } from "./text.ts";

/** What a commit writes so that contents and blobs are kept for as long as some job needs them. */

function references(
  all: JobReferences[],
  workflows: Workflows,
  hashesOf: (jobReferences: JobReferences) => Hash[],
): Row[] {
  const byJob = new Map<JobId, Set<Hash>>();
  for (const jobReferences of all) {
    const job = workflows.get(jobReferences.job) ?? jobReferences.job;
    const hashes = byJob.get(job) ?? new Set();
    byJob.set(job, hashes);
    // `inherit` cannot see what this same commit gives to the other job.
    for (const hash of (jobReferences.inherits && byJob.get(jobReferences.inherits)) || []) hashes.add(hash);
    for (const hash of hashesOf(jobReferences)) hashes.add(hash);
  }
  return [...byJob].flatMap(([job, hashes]) => Array.from(hashes, (hash) => [job, hash]));
}

function inherit({ name }: Table, to: JobId, from: JobId): Sql {
  return sql`INSERT INTO ${verbatim(name)} (job, hash) SELECT CAST(${to} AS BIGINT), hash FROM ${verbatim(name)}
    WHERE job = ${from} ON CONFLICT DO NOTHING`;
}

function contentHashes({ contents, staged = [] }: JobReferences): Hash[] {
  return [...contents.map(({ hash }) => hash), ...staged];
}

export function stageContents(stage: number, contents: Content[]): Write[] {
  return [
    { table: TABLES.contents, rows: contents.map(({ hash, text }) => [hash, toStored(text)]) },
    { table: TABLES.jobContents, rows: contents.map(({ hash }) => [stage, hash]) },
  ];
}

export function writeReferences({ jobReferences, attempts }: Changes, workflows: Workflows): Write[] {
  const texts = new Map(jobReferences.flatMap(({ contents }) => contents.map(({ hash, text }) => [hash, text])));
  const artifacts = attempts.flatMap(({ job, step, files }): JobReferences[] =>
    files ? [{ job: step?.workflow ?? job, contents: [], blobs: Object.values(files).map(({ blob }) => blob) }] : [],
  );
  const { contents, jobContents, jobBlobs } = TABLES;
  return [
    { table: contents, rows: Array.from(texts, ([hash, text]) => [hash, toStored(text)]) },
    { table: jobContents, rows: references(jobReferences, workflows, contentHashes) },
    { table: jobBlobs, rows: references([...jobReferences, ...artifacts], workflows, (own) => own.blobs ?? []) },
    ...jobReferences.flatMap(({ job, inherits }) =>
      inherits ? [inherit(jobContents, job, inherits), inherit(jobBlobs, job, inherits)] : [],
    ),
  ];
}
