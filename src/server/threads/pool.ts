import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import type { RequestScope } from "../api/request-scope.ts";
import { HttpRefusal } from "../http/errors.ts";

const MAX_THREADS = 3;
const YOUNG_HEAP_MIB = 16;
const KEPT_MS = 60_000;

export interface WorkItem {
  /** It answers each message with one. */
  script: URL;
  message: unknown;
  /** Handed over without a copy. */
  transfer?: ArrayBuffer[];
  heapMib?: number;
  timeoutMs: number;
  /** What to say if it needs more memory or time than that. */
  tooMuch: string;
  /** It leaves the thread small, which is then kept for the next such item. */
  isSmall?: boolean;
}

/** Threads for work on what users send that would hold up the event loop. Each user has one at a time. */
export class ThreadPool {
  private readonly limiter = new FairLimiter({ total: MAX_THREADS, perUser: 1 });
  private readonly kept = new Map<string, { worker: Worker; timer: NodeJS.Timeout }>();

  /** The thread is ended if the caller leaves. */
  run<Answer>(scope: RequestScope, item: WorkItem): Promise<Answer> {
    return scope.holding(this.limiter, async () => {
      await scope.pace();
      const worker = (item.isSmall && this.takeKept(item.script.href)) || start(item);
      let isKept = false;
      try {
        const answer = await scope.waitFor(ask<Answer>(worker, item, scope.signal));
        isKept = item.isSmall === true && this.keep(item.script.href, worker);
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

function start({ script, heapMib }: WorkItem): Worker {
  const resourceLimits = { maxOldGenerationSizeMb: heapMib, maxYoungGenerationSizeMb: YOUNG_HEAP_MIB };
  // It may fail while it is being ended, when nobody listens any more.
  return new Worker(script, { resourceLimits: heapMib ? resourceLimits : undefined }).on("error", () => {});
}

async function ask<Answer>(worker: Worker, item: WorkItem, left: AbortSignal): Promise<Answer> {
  const tooMuch = (): HttpRefusal => new HttpRefusal("too_large", item.tooMuch);
  const timer = setTimeout(() => worker.emit("error", tooMuch()), item.timeoutMs);
  try {
    worker.postMessage(item.message, item.transfer);
    const [answer] = await once(worker, "message", { signal: left });
    return answer;
  } catch (error) {
    left.throwIfAborted();
    throw (error as NodeJS.ErrnoException).code === "ERR_WORKER_OUT_OF_MEMORY" ? tooMuch() : error;
  } finally {
    clearTimeout(timer);
  }
}
