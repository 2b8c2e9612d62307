import type { CheckedFile } from "../../model/web-api.ts";
import type { Share } from "../api/request-scope.ts";
import type { Threads } from "../threads/pool.ts";
import type { PastedFile } from "./check.ts";

const PATIENCE_MS = 30_000;
const HEAP_MIB = 176;

/** A large file takes seconds to read. On the event loop that would cost the lease, so a thread does it. */
export function checkInThread(threads: Threads, share: Share, file: PastedFile): Promise<CheckedFile> {
  return threads.run(share, {
    script: new URL("./check-worker.js", import.meta.url),
    message: file,
    heapMib: HEAP_MIB,
    patienceMs: PATIENCE_MS,
    tooMuch: "the file is too much work for the server to read; use berth apply -f FILE",
  });
}
