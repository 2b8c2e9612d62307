import type { Hash } from "../../model/base/ids.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { formatSize } from "../../model/base/quantities.ts";
import { InputError, ok, type Result, refuse } from "../../model/base/refusal.ts";
import { type JobSpec, jobSpecSchema } from "../../model/job/spec.ts";
import type { Submission } from "../../model/job/submission.ts";
import type { Content } from "../../model/records/stored-state.ts";
import { toSubmission } from "../../model/submission/split.ts";
import { sha256 } from "../../platform/hash.ts";
import { HttpRefusal } from "../http/errors.ts";
import { parseJson, validate } from "../http/validation.ts";

export interface Prepared {
  submission: Submission;
  contents: Content[];
  bodyHash: Hash;
}

const QUICK = { bytes: 64 * 1024, values: 2_000, sweepBytes: 8 * 1024 };

/**
 * Whether a body is sure to be prepared in a few milliseconds. A short one is, unless it has a workflow, or a sweep
 * whose output names are compared. A word that only looks like such a field, or an escaped letter, errs to the safe side.
 */
export function isQuick(body: Buffer): boolean {
  if (body.length > QUICK.bytes) return false;
  const text = body.toString("latin1");
  const isSweep = text.includes('"each"') || (body.length > QUICK.sweepBytes && /"items"|"table"/.test(text));
  if (/"workflow"|\\u00[67]/.test(text) || (isSweep && text.includes('"output"'))) return false;
  return body.length <= QUICK.values || text.split(",", QUICK.values).length < QUICK.values;
}

/** All the work on a submitted body that grows with its size. The result can cross from one thread to another. */
export function prepare(body: Uint8Array): Result<Prepared> {
  try {
    const spec = validate(jobSpecSchema, parseJson(body));
    if (body.length > LIMITS.specBytes) checkSizes(spec);
    return ok({ bodyHash: sha256(body), ...toSubmission(spec, sha256) });
  } catch (error) {
    if (error instanceof HttpRefusal) return { ok: false, refusal: error.refusal };
    if (error instanceof InputError) return refuse("invalid", error.message);
    throw error;
  }
}

function checkSizes({ items = [], table, ...rest }: JobSpec): void {
  checkSize("specification", Buffer.byteLength(JSON.stringify(rest)), LIMITS.specBytes);
  const itemBytes = (table?.rows.flat() ?? items).reduce((total, item) => total + Buffer.byteLength(item), 0);
  checkSize("item list", itemBytes, LIMITS.itemListBytes);
}

function checkSize(what: string, bytes: number, limit: number): void {
  if (bytes <= limit) return;
  throw new HttpRefusal("too_large", `the ${what} has ${bytes} bytes, which is over the limit of ${formatSize(limit)}`);
}

/** Contents in one buffer, which passes from a thread without a copy and can be unpacked a little at a time. */
export interface PackedContents {
  bytes: ArrayBuffer;
  places: { hash: Hash; start: number; end: number }[];
}

export function pack(contents: Content[]): PackedContents {
  const bytes = new ArrayBuffer(contents.reduce((sum, { text }) => sum + Buffer.byteLength(text), 0));
  const buffer = Buffer.from(bytes);
  let end = 0;
  const places = contents.map(({ hash, text }) => {
    const start = end;
    end += buffer.write(text, start);
    return { hash, start, end };
  });
  return { bytes, places };
}

/** Each batch ends with the content that brings it to `batchBytes`. */
export function* unpack({ bytes, places }: PackedContents, batchBytes: number): Generator<Content[]> {
  const buffer = Buffer.from(bytes);
  let [batch, from]: [Content[], number] = [[], 0];
  for (const { hash, start, end } of places) {
    batch.push({ hash, text: buffer.toString("utf8", start, end) });
    if (end - from < batchBytes && end < buffer.length) continue;
    yield batch;
    [batch, from] = [[], end];
  }
}
