import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { LIMITS } from "../../model/limits.ts";
import { type Result, refuse } from "../../model/refusal.ts";
import { type Prepared, prepare } from "./prepare.ts";

const MOST_WAITING = 4;

/** A long item list takes seconds to parse. On the event loop that would cost the lease, so a thread does it. */
export class Preparer {
  private turn: Promise<unknown> = Promise.resolve();
  private waiting = 0;

  async prepare(body: Buffer): Promise<Result<Prepared>> {
    if (body.length <= LIMITS.specBytes) return prepare(body);
    if (this.waiting >= MOST_WAITING) return refuse("unavailable", "the server is busy with other long item lists");
    this.waiting++;
    const prepared = this.turn.then(() => prepareInThread(body)).finally(() => this.waiting--);
    this.turn = prepared.then(
      () => {},
      () => {},
    );
    return prepared;
  }
}

/** A buffer of this size has its memory to itself, so it can be handed over without a copy. */
async function prepareInThread(body: Buffer): Promise<Result<Prepared>> {
  const options = { workerData: body, transferList: [body.buffer as ArrayBuffer] };
  const worker = new Worker(new URL("./submission-worker.js", import.meta.url), options);
  try {
    const [result] = await once(worker, "message");
    return result;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_WORKER_OUT_OF_MEMORY") throw error;
    return refuse("too_large", "the server has too little memory for this request; split the job");
  }
}
