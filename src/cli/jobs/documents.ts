import type { ReadContext } from "../../formats/context.ts";
import type { Document } from "../../formats/read.ts";
import type { JobSpec } from "../../model/job-spec.ts";
import { LIMITS } from "../../model/limits.ts";
import { inputName, readInput } from "../disk.ts";
import type { PlaceOptions } from "./options.ts";

export function jobOf(document: Document): JobSpec | undefined {
  return document.type === "task" || document.type === "service" ? document.spec : undefined;
}

/** `--fleet` holds for each group of a gang too. */
export function inFleets(spec: JobSpec, { fleet: fleets }: PlaceOptions): JobSpec {
  return fleets ? { ...spec, fleets, groups: spec.groups?.map((group) => ({ ...group, fleets })) } : spec;
}

export async function readFile(
  path: string,
  { image, containers, checkOnly }: PlaceOptions & Pick<ReadContext, "checkOnly">,
): Promise<{ documents: Document[]; warnings: string[] }> {
  const [bytes, { readDocuments }] = await Promise.all([
    readInput(path, LIMITS.specBytes),
    import("../../formats/read.ts"),
  ]);
  return readDocuments(bytes, {
    fileName: inputName(path),
    env: process.env,
    nowMs: Date.now(),
    timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    image,
    noContainers: containers === false,
    checkOnly,
  });
}
