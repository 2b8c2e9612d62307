import type { JobId } from "../../model/ids.ts";
import { formatSize } from "../../model/quantities.ts";
import { isBeingUploaded, isUploading } from "../../model/results.ts";
import { retainedBy } from "../jobs/retained.ts";
import type { State } from "../state.ts";
import { counted, listed } from "../words.ts";
import type { Finding } from "./finding.ts";

/** How the uploads of a job's results stand, if it has any. Anyone may ask, so no file is named. */
export function uploadProgress(state: State, job: JobId): Finding | undefined {
  const all = retainedBy(state, job).filter(({ record }) => isBeingUploaded(record));
  if (all.length === 0) return undefined;
  const upload = { sentBytes: 0, bytes: 0, problem: null as string | null };
  for (const { record, node, sentBytes } of all) {
    if (!node.session) upload.problem ??= `node ${node.name} is not connected`;
    for (const missing of record.missing?.filter(isUploading) ?? []) {
      upload.bytes += missing.bytes ?? 0;
      upload.sentBytes += Math.min(sentBytes.get(missing) ?? 0, missing.bytes ?? 0);
      upload.problem ??= missing.cause ?? null;
    }
  }
  const results = `the results of ${counted(all.length, "task")}`;
  const nodes = listed([...new Set(all.map(({ node }) => node.name))]);
  const reason = upload.problem
    ? `${results} wait on ${nodes}: ${upload.problem}`
    : `${results} are on their way from ${nodes}: ${formatSize(upload.sentBytes)} of ${formatSize(upload.bytes)}`;
  return { code: "uploading", reason, upload };
}
