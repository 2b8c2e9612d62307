import type { Hash } from "../../model/base/ids.ts";
import type { UploadRecord } from "../store.ts";
import { allOf, among, type Sql, sql } from "./sql.ts";
import { TABLES, type Upsert } from "./tables.ts";
import { toStored } from "./text.ts";

export function bytesOf(user: string, blob: Hash | undefined): Sql {
  const chosen = allOf(sql`person = ${toStored(user)}`, blob !== undefined && sql`hash = ${blob}`);
  return sql`SELECT CAST(coalesce(sum(bytes), 0) AS BIGINT) FROM uploads WHERE ${chosen}`;
}

export function note({ user, blob, bytes, atMs }: UploadRecord): Upsert {
  return { table: TABLES.uploads, rows: [[toStored(user), blob, bytes, Math.floor(atMs)]] };
}

function isUnused(beforeMs: number): Sql {
  return sql`at_ms < ${Math.floor(beforeMs)}
    AND NOT EXISTS (SELECT 1 FROM job_blobs WHERE job_blobs.hash = uploads.hash)
    AND NOT EXISTS (SELECT 1 FROM outputs WHERE stdout_blob = uploads.hash)
    AND NOT EXISTS (SELECT 1 FROM outputs WHERE stderr_blob = uploads.hash)`;
}

export function unused(beforeMs: number, limit: number): Sql {
  return sql`SELECT hash FROM uploads WHERE ${isUnused(beforeMs)} LIMIT ${limit}`;
}

export function forget(blobs: string[], beforeMs: number): Sql {
  return sql`DELETE FROM uploads WHERE hash ${among(blobs)} AND ${isUnused(beforeMs)}`;
}
