import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import { diskFull } from "../files.ts";
import type { Row } from "../sql/sql.ts";
import { type Requester, StoreError } from "../store.ts";
import { damaged } from "./damage.ts";
import type { Answer, Call, Command, WorkerSettings } from "./messages.ts";

/** https://www.sqlite.org/rescode.html. The low byte of an extended code is its primary one. */
const CORRUPT = 11;
const FULL = 13;
const NOT_A_DATABASE = 26;
const CANNOT_GROW_LOG_INDEX = 4874;

function toStoreError(path: string, message: string, code = 0): StoreError {
  const primary = code & 0xff;
  if (primary === FULL || code === CANNOT_GROW_LOG_INDEX) return diskFull(path);
  if (primary === CORRUPT || primary === NOT_A_DATABASE) return damaged(path, message);
  return new StoreError("unavailable", `the database ${path} failed: ${message}`);
}

function startWorker(workerData: WorkerSettings): Worker {
  if (!import.meta.url.endsWith(".ts"))
    return new Worker(new URL("./sqlite-worker.js", import.meta.url), { workerData });
  // Unbundled, the worker is TypeScript, and a thread does not inherit its parent's loader.
  const loader = JSON.stringify(createRequire(import.meta.url).resolve("tsx/cjs/api"));
  const source = JSON.stringify(fileURLToPath(new URL("./worker.ts", import.meta.url)));
  return new Worker(`require(${loader}).require(${source}, ${source})`, { eval: true, execArgv: [], workerData });
}

interface Caller {
  resolve(rows: Row[]): void;
  reject(error: StoreError): void;
  requester: Requester | undefined;
}

/** The server's end of one worker thread. */
export class Thread {
  private readonly worker: Worker;
  private readonly waiting: Caller[] = [];
  private lastCall: Promise<unknown> = Promise.resolve();
  private ended: StoreError | undefined;

  constructor(private readonly settings: WorkerSettings) {
    this.worker = startWorker(settings);
    this.worker.on("message", (answer: Answer) => {
      const caller = this.waiting.shift();
      if ("rows" in answer) {
        caller?.requester?.chargeThread(answer.tookMs);
        caller?.resolve(answer.rows);
      } else caller?.reject(toStoreError(settings.path, answer.failure.message, answer.failure.code));
    });
    this.worker.on("error", (cause) => {
      this.ended = new StoreError("unusable", `SQLite cannot run: ${cause.message}`, { cause });
      for (const caller of this.waiting.splice(0)) caller.reject(this.ended);
    });
  }

  call(connection: number, command: Command, requester?: Requester): Promise<Row[]> {
    if (this.ended) return Promise.reject(this.ended);
    const answered = new Promise<Row[]>((resolve, reject) => {
      this.worker.postMessage({ connection, command } satisfies Call);
      this.waiting.push({ resolve, reject, requester });
    });
    this.lastCall = answered;
    return answered;
  }

  /** Lets the calls made so far finish. Ending the thread is what closes its connections. */
  async close(): Promise<void> {
    this.ended ??= new StoreError("unavailable", `the database ${this.settings.path} has been closed`);
    await this.lastCall.catch(() => {});
    await this.worker.terminate();
  }
}
