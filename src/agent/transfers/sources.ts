import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createReadStream } from "node:fs";
import { json } from "node:stream/consumers";
import { measure } from "../../platform/bundles/digest.ts";
import { describeError, errorCode } from "../../platform/errors.ts";
import type { UploadSource } from "../control/host.ts";
import { type InPlaceRequest, type Measured, READER_FLAG } from "../ipc/file-messages.ts";
import { LAUNCHER_PROGRAM } from "../ipc/launcher-link.ts";

/** Reads what is to be uploaded: the launcher's own files, or a task's, through a process with that task's rights. */

/** These errors are temporary. Any other failure to read the launcher's files is permanent. */
const BUSY = ["EMFILE", "ENFILE", "ENOMEM"];

function startReader(request: InPlaceRequest, signal: AbortSignal): ChildProcessWithoutNullStreams {
  const reader = spawn(process.execPath, [LAUNCHER_PROGRAM, READER_FLAG], { cwd: "/", env: {}, signal });
  reader.on("error", (error) => reader.stdout.destroy(error));
  reader.stdin.on("error", () => undefined).end(JSON.stringify(request));
  reader.stderr.resume();
  return reader;
}

/** It may end early, if the source has changed since it was measured. */
export async function* contentOf(source: UploadSource, signal: AbortSignal): AsyncGenerator<Buffer> {
  if ("spot" in source) return yield* startReader({ source, wanted: "bytes" }, signal).stdout;
  for (const { file, bytes } of source.pieces)
    if (bytes > 0) yield* createReadStream(file, { end: bytes - 1, highWaterMark: 1024 * 1024, signal });
}

/** Rejects if another try may do better. */
export async function measureSource(source: UploadSource, signal: AbortSignal): Promise<Measured> {
  if ("spot" in source) return (await json(startReader({ source, wanted: "measure" }, signal).stdout)) as Measured;
  try {
    const bundle = await measure(contentOf(source, signal));
    return bundle.bytes === source.bytes ? { bundle } : { lost: "its copy on the node was cut short" };
  } catch (error) {
    if (BUSY.includes(errorCode(error))) throw error;
    return { lost: `its copy on the node cannot be read (${describeError(error)})` };
  }
}
