import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { Worker } from "node:worker_threads";
import { LIMITS } from "../../model/limits.ts";
import { formatSize } from "../../model/quantities.ts";
import type { Result } from "../../model/refusal.ts";
import { piecesOf } from "../http/body.ts";
import { HttpRefusal, unwrap } from "../http/errors.ts";
import { type Prepared, prepare } from "./prepare.ts";

/** JSON adds two quotes and a comma to each item. */
const LARGEST_BODY_BYTES = LIMITS.specBytes + LIMITS.itemListBytes + 3 * LIMITS.tasksPerJob;

const LIMIT = `${formatSize(LIMITS.specBytes)}, and ${formatSize(LIMITS.itemListBytes)} of items`;

/** How much of all submissions may be in memory before those with long item lists are told to come back. */
const MOST_HELD_BYTES = 2 * LARGEST_BODY_BYTES;

/** A long item list takes seconds to parse. On the event loop that would cost the lease, so a thread does it. */
export class Preparer {
  private turn: Promise<unknown> = Promise.resolve();
  private heldBytes = 0;

  /** The body counts as held until `submit` is done with what was made of it. */
  async prepare<T>(request: IncomingMessage, submit: (prepared: Prepared) => Promise<T>): Promise<T> {
    const pieces: Buffer[] = [];
    let bytes = 0;
    try {
      for await (const piece of piecesOf(request, LARGEST_BODY_BYTES, LIMIT)) {
        pieces.push(piece);
        bytes += piece.length;
        this.heldBytes += piece.length;
        if (bytes > LIMITS.specBytes && this.heldBytes > MOST_HELD_BYTES) {
          throw new HttpRefusal("unavailable", "the server is busy with other long item lists; try again");
        }
      }
      const body = Buffer.concat(pieces.splice(0));
      return await submit(unwrap(bytes <= LIMITS.specBytes ? prepare(body) : await this.inTurn(body)));
    } finally {
      this.heldBytes -= bytes;
    }
  }

  private inTurn(body: Buffer): Promise<Result<Prepared>> {
    const prepared = this.turn.then(() => prepareInThread(body));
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
    throw new HttpRefusal("too_large", "the server has too little memory for this request; split the job");
  }
}
