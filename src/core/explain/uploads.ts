import type { JobId } from "../../model/base/ids.ts";
import { formatSize } from "../../model/base/quantities.ts";
import { isBeingUploaded, isUploading } from "../../model/base/results.ts";
import { counted, listed } from "../../model/base/words.ts";
import { maySeeInside } from "../../model/records/ownership.ts";
import type { UserRecord } from "../../model/records/user.ts";
import type { Finding } from "../state/live/controller.ts";
import type { State } from "../state/state.ts";

/** How the uploads of a job's results stand, if it has any. The cause of a failure may name a file. */
export function uploadProgress(state: State, job: JobId, asker: UserRecord | undefined): Finding | undefined {
  const all = state.retained.ofJob(job).filter(({ record }) => isBeingUploaded(record));
  if (all.length === 0) return undefined;
  const upload = { sentBytes: 0, bytes: 0, problem: null as string | null };
  for (const { record, node, sentBytes } of all) {
    if (!node.session) upload.problem ??= `node ${node.name} is not connected`;
    const inside = asker !== undefined && maySeeInside(asker, { id: job, user: record.user });
    for (const missing of record.missing?.filter(isUploading) ?? []) {
      upload.bytes += missing.bytes ?? 0;
      upload.sentBytes += Math.min(sentBytes.get(missing) ?? 0, missing.bytes ?? 0);
      if (missing.cause) upload.problem ??= inside ? missing.cause : "an upload has failed, and is tried again";
    }
  }
  const results = `the results of ${counted(all.length, "task")}`;
  const nodes = listed([...new Set(all.map(({ node }) => node.name))]);
  const reason = upload.problem
    ? `${results} wait on ${nodes}: ${upload.problem}`
    : `${results} are on their way from ${nodes}: ${formatSize(upload.sentBytes)} of ${formatSize(upload.bytes)}`;
  return { code: "uploading", reason, upload };
}
