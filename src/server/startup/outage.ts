import { setTimeout as sleep } from "node:timers/promises";
import type { Log } from "../../model/base/host.ts";
import { StoreError } from "../../store/store.ts";

/** Long enough for a database that is starting too, and short enough for a person who mistyped its address. */
const TIMEOUT_MS = 15_000;
const PAUSE_MS = 250;

/** Repeats a step of the start while the database is away. */
export async function retryWhileUnavailable<T>(step: () => Promise<T>, log: Log, stopped: AbortSignal): Promise<T> {
  const deadlineMs = performance.now() + TIMEOUT_MS;
  for (let tries = 1; ; tries++) {
    try {
      return await step();
    } catch (error) {
      const away = error instanceof StoreError && error.kind === "unavailable";
      if (!away || stopped.aborted || performance.now() > deadlineMs) throw error;
      if (tries === 1) log.warn({ reason: error.message }, "waiting for the database");
      await sleep(PAUSE_MS);
    }
  }
}
