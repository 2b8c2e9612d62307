import type { Document } from "../../formats/read.ts";
import { LIMITS } from "../../model/limits.ts";
import { inputName, readInput } from "../disk.ts";

export async function readFile(path: string): Promise<{ documents: Document[]; warnings: string[] }> {
  const [bytes, { readDocuments }] = await Promise.all([
    readInput(path, LIMITS.specBytes),
    import("../../formats/read.ts"),
  ]);
  return readDocuments(bytes, {
    fileName: inputName(path),
    env: process.env,
    nowMs: Date.now(),
    timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  });
}
