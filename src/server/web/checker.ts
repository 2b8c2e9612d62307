import type { CheckedFile } from "../../model/wire/web-api.ts";
import type { RequestScope } from "../api/request-scope.ts";
import type { ThreadPool } from "../threads/pool.ts";
import type { PastedFile } from "./check.ts";

const TIMEOUT_MS = 30_000;
const HEAP_MIB = 176;

/** A large file takes seconds to read. On the event loop that would cost the lease, so a thread does it. */
export function checkInThread(threads: ThreadPool, scope: RequestScope, file: PastedFile): Promise<CheckedFile> {
  return threads.run(scope, {
    script: new URL("./check-worker.js", import.meta.url),
    message: file,
    heapMib: HEAP_MIB,
    timeoutMs: TIMEOUT_MS,
    tooMuch: "the file is too much work for the server to read; use berth apply -f FILE",
  });
}
