import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { CheckedFile } from "../../model/web-api.ts";
import { Turns } from "../../store/turns.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { PastedFile } from "./check.ts";

const MOST_WAITING = 16;
const PATIENCE_MS = 30_000;
const HEAP_MIB = 512;

/** A large file takes seconds to read. On the event loop that would cost the lease, so a thread does it. */
export class Checker {
  private readonly turns = new Turns();
  private waiting = 0;

  async check(file: PastedFile): Promise<CheckedFile> {
    if (this.waiting >= MOST_WAITING)
      throw new HttpRefusal("unavailable", "the server is busy with other files; try again");
    this.waiting++;
    return this.turns.take(() => checkInThread(file)).finally(() => this.waiting--);
  }
}

async function checkInThread(file: PastedFile): Promise<CheckedFile> {
  const options = { workerData: file, resourceLimits: { maxOldGenerationSizeMb: HEAP_MIB } };
  const worker = new Worker(new URL("./check-worker.js", import.meta.url), options);
  try {
    const [checked] = await once(worker, "message", { signal: AbortSignal.timeout(PATIENCE_MS) });
    return checked;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== "ERR_WORKER_OUT_OF_MEMORY" && code !== "ABORT_ERR") throw error;
    throw new HttpRefusal("too_large", "the file is too much work for the server to read; use berth apply -f FILE");
  } finally {
    void worker.terminate();
  }
}
