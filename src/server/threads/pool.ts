import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import type { Share } from "../api/request-scope.ts";
import { HttpRefusal } from "../http/errors.ts";

const MOST_THREADS = 3;
const YOUNG_HEAP_MIB = 16;
const KEPT_MS = 60_000;

export interface Errand {
  /** It answers each message with one. */
  script: URL;
  message: unknown;
  /** Handed over without a copy. */
  transfer?: ArrayBuffer[];
  heapMib?: number;
  patienceMs: number;
  /** What to say if it needs more memory or time than that. */
  tooMuch: string;
  /** It leaves the thread small, which is then kept for the next such errand. */
  isSmall?: boolean;
}

/** Threads for work on what users send that would hold up the event loop. Each user has one at a time. */
export class Threads {
  private readonly limiter = new FairLimiter({ total: MOST_THREADS, perUser: 1 });
  private readonly kept = new Map<string, { worker: Worker; timer: NodeJS.Timeout }>();

  /** The thread is ended if the caller leaves. */
  run<Answer>(share: Share, errand: Errand): Promise<Answer> {
    return share.holding(this.limiter, async () => {
      await share.turn();
      const worker = (errand.isSmall && this.takeKept(errand.script.href)) || start(errand);
      let isKept = false;
      try {
        const answer = await share.waitFor(ask<Answer>(worker, errand, share.signal));
        isKept = errand.isSmall === true && this.keep(errand.script.href, worker);
        return answer;
      } finally {
        // Its memory is given back before the user has another.
        if (!isKept) await worker.terminate();
      }
    });
  }

  private takeKept(script: string): Worker | undefined {
    const kept = this.kept.get(script);
    this.kept.delete(script);
    clearTimeout(kept?.timer);
    return kept?.worker;
  }

  private keep(script: string, worker: Worker): boolean {
    if (this.kept.has(script)) return false;
    worker.unref();
    this.kept.set(script, { worker, timer: setTimeout(() => this.takeKept(script)?.terminate(), KEPT_MS).unref() });
    return true;
  }
}

function start({ script, heapMib }: Errand): Worker {
  const resourceLimits = { maxOldGenerationSizeMb: heapMib, maxYoungGenerationSizeMb: YOUNG_HEAP_MIB };
  // It may fail while it is being ended, when nobody listens any more.
  return new Worker(script, { resourceLimits: heapMib ? resourceLimits : undefined }).on("error", () => {});
}

async function ask<Answer>(worker: Worker, errand: Errand, left: AbortSignal): Promise<Answer> {
  const tooMuch = (): HttpRefusal => new HttpRefusal("too_large", errand.tooMuch);
  const timer = setTimeout(() => worker.emit("error", tooMuch()), errand.patienceMs);
  try {
    worker.postMessage(errand.message, errand.transfer);
    const [answer] = await once(worker, "message", { signal: left });
    return answer;
  } catch (error) {
    left.throwIfAborted();
    throw (error as NodeJS.ErrnoException).code === "ERR_WORKER_OUT_OF_MEMORY" ? tooMuch() : error;
  } finally {
    clearTimeout(timer);
  }
}
