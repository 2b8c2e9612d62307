import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import type { Berth } from "../../client/berth.ts";
import type { Document } from "../../formats/read.ts";
import type { LocalFile } from "../../formats/task/files.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import { systemReason } from "../../platform/os/files.ts";

/** A job with files of this machine's, by absolute paths, that are yet to be uploaded. */
export type Draft = JobSpec & { localFiles?: LocalFile[] };

function locate(file: LocalFile, directory: string): LocalFile {
  const local = resolve(
    directory,
    file.local.replace(/^~(?=\/|$)/, () => homedir()),
  );
  try {
    statSync(local);
  } catch (error) {
    throw new InputError(`cannot upload ${file.local}: ${systemReason(error)}`);
  }
  return { ...file, local };
}

/** A document's files are found from the directory of `path`, the file that it is in. */
export function draftOf(spec: JobSpec, document: Document, path: string): Draft {
  const files = "localFiles" in document ? document.localFiles : undefined;
  return files?.length ? { ...spec, localFiles: files.map((file) => locate(file, dirname(path))) } : spec;
}

/** Each is `LOCAL` or `LOCAL:PATH`. A name that exists is taken whole, colons and all. */
async function filesOfFlags(flags: string[]): Promise<LocalFile[]> {
  const { defaultPlace } = await import("../../formats/task/files.ts");
  return flags.map((flag) => {
    const [, local = flag, given] = (existsSync(flag) ? null : /^(.+):(.+)$/s.exec(flag)) ?? [];
    const path = given ?? defaultPlace(local);
    if (["", "..", "~"].includes(path)) throw new InputError(`say where ${flag} goes, as in --upload ${flag}:NAME`);
    return locate({ local, path }, ".");
  });
}

export async function withUploadFlags(
  draft: Draft,
  { upload, ignore }: { upload?: string[]; ignore?: boolean },
): Promise<Draft> {
  const files = [...(draft.localFiles ?? []), ...(upload ? await filesOfFlags(upload) : [])];
  if (files.length === 0) return draft;
  return { ...draft, localFiles: ignore === false ? files.map((file) => ({ ...file, ignore })) : files };
}

export async function uploadFiles(berth: Berth, { localFiles, ...spec }: Draft): Promise<JobSpec> {
  return localFiles ? (await import("../transfers/uploads.ts")).uploadAll(berth, spec, localFiles) : spec;
}
