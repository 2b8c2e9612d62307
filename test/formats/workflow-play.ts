import type { ReadContext } from "../../src/formats/syntax/context.ts";
import { story } from "../core/workflow-story.ts";
import { read } from "./read.ts";

/** A file's last document, submitted to the core: what a workflow means is what its steps are told to run. */
export function played(content: string, context: Partial<ReadContext> = {}) {
  const { documents } = read(content, { noContainers: true, ...context });
  return story({}, {}, {}, documents.at(-1).spec);
}
