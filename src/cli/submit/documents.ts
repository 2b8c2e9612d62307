import type { Document } from "../../formats/read.ts";
import type { ReadContext } from "../../formats/syntax/context.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import { type ClientOptions, connect } from "../connection/connect.ts";
import { ownVariables } from "../input/arguments.ts";
import { inputName, readInput } from "../input/files.ts";
import type { FileJobOptions } from "./options.ts";
import { readWithCluster, submitter } from "./submitter.ts";

export function jobOf(document: Document): JobSpec | undefined {
  const { type } = document;
  return type === "task" || type === "service" || type === "workflow" ? document.spec : undefined;
}

/** `--fleet` holds for each group of a gang too. */
export function inFleets(spec: JobSpec, { fleet: fleets }: FileJobOptions): JobSpec {
  return fleets ? { ...spec, fleets, groups: spec.groups?.map((group) => ({ ...group, fleets })) } : spec;
}

export async function readDocumentFile(
  path: string,
  options: ClientOptions & FileJobOptions & Pick<ReadContext, "checkOnly"> & { cleanEnv?: boolean },
): Promise<{ documents: Document[]; warnings: string[] }> {
  const { image, containers, checkOnly, param: params } = options;
  const [bytes, { mayUseTemplates, readDocuments }] = await Promise.all([
    readInput(path, LIMITS.specBytes),
    import("../../formats/read.ts"),
  ]);
  const fileName = inputName(path);
  const berth = !checkOnly && mayUseTemplates(bytes, fileName) ? await connect(options, { start: true }) : undefined;
  const context: ReadContext = {
    fileName,
    env: ownVariables(),
    nowMs: Date.now(),
    timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    image,
    noContainers: containers === false,
    checkOnly,
    params,
    templates: await berth?.templates(),
    // What `check` prints must not hold all of the submitter's variables.
    submitter: submitter({ cleanEnv: checkOnly || options.cleanEnv }),
  };
  const file = checkOnly
    ? readDocuments(bytes, context)
    : await readWithCluster(
        (cluster) => readDocuments(bytes, { ...context, cluster }),
        () => connect(options, { start: true }),
      );
  if (params && !file.documents.some(({ type }) => type === "workflow" || type === "template")) {
    throw new InputError(`--param is for workflows, and ${fileName} has none; --env sets a variable`);
  }
  return file;
}
