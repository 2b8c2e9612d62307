import { setTimeout as sleep } from "node:timers/promises";

type Falsy = false | null | undefined | 0 | "";

export interface Patience {
  /** What is being waited for, for the failure's message. Default: the condition's source. */
  what?: string;
  timeoutMs?: number;
}

/** Polls until `condition` gives something truthy, and returns that. A throw counts as "not yet". */
export async function until<T>(
  condition: () => T | Falsy | Promise<T | Falsy>,
  { what = String(condition), timeoutMs = 90_000 }: Patience = {},
): Promise<T> {
  const deadlineMs = performance.now() + timeoutMs;
  for (let pauseMs = 5; ; pauseMs = Math.min(pauseMs * 1.5, 100)) {
    let cause: unknown;
    try {
      const value = await condition();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadlineMs) throw new Error(`Waited ${timeoutMs} ms in vain for: ${what}`, { cause });
    await sleep(pauseMs);
  }
}

/** Waits for an instant that the story is about, such as the opening of a window. */
export async function untilInstant(wallMs: number): Promise<void> {
  while (Date.now() < wallMs) await sleep(wallMs - Date.now());
}
