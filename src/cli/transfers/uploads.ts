import { dirname, resolve } from "node:path";
import type { Berth } from "../../client/berth.ts";
import { describeOmissions, type Omissions } from "../../client/transfers/omissions.ts";
import { type LocalFile, withUpload } from "../../formats/task/files.ts";
import type { Bundle } from "../../model/job/file-spec.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import { inform, safe } from "../terminal/output.ts";
import { withProgress } from "./progress.ts";

/** Stands for the task's working directory, which is not known here. */
const WORKING_DIRECTORY = "/\0/\0/\0/\0";

/** Leaves out what another of the job's uploads makes up for, as in `--upload . --upload .env`. */
function stillMissing(file: LocalFile, omissions: Omissions, files: LocalFile[]): Omissions {
  const placeOf = ({ path }: LocalFile, ...steps: string[]): string => resolve(WORKING_DIRECTORY, path, ...steps);
  const others = files.filter(({ template }) => template === undefined || template === file.template);
  const isFilled = (place: string): boolean =>
    others.some((other) => `${place}/`.startsWith(`${placeOf(other)}/`) && !holdsFile(other));
  const holdsFile = (other: LocalFile): boolean => `${placeOf(file)}/`.startsWith(`${placeOf(other)}/`);
  return {
    ...omissions,
    ignored: omissions.ignored.filter((name) => !isFilled(placeOf(file, name))),
    links: omissions.links.filter(({ name, target }) => !isFilled(placeOf(file, dirname(name), target))),
  };
}

function uploadOne(berth: Berth, file: LocalFile, files: LocalFile[]): Promise<Bundle> {
  const onOmissions = (omissions: Omissions): void => {
    for (const sentence of describeOmissions(file.local, stillMissing(file, omissions, files), "--no-ignore"))
      inform(safe(sentence));
  };
  return withProgress(`uploading ${file.path}`, (onProgress) =>
    berth.upload(file.local, { ignore: file.ignore, onProgress, onOmissions }),
  );
}

/** The job with its files uploaded. A path that several steps of a workflow name is read once. */
export async function uploadAll(berth: Berth, spec: JobSpec, files: LocalFile[]): Promise<JobSpec> {
  const bundles = new Map<string, Bundle>();
  let whole = spec;
  for (const file of files) {
    const bundle = bundles.get(file.local) ?? (await uploadOne(berth, file, files));
    bundles.set(file.local, bundle);
    whole = withUpload(whole, file, bundle);
  }
  return whole;
}
