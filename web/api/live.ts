import { useEffect, useState } from "react";
import { Observable } from "../state/observable.ts";
import { changesMade, isOutage, read } from "./request.ts";

const EVERY_MS = 1_000;

/** A slow answer is asked for less often, so that a page keeps a server busy a small part of the time at most. */
const PAUSE_PER_WORK = 8;
const LONGEST_PAUSE_MS = 10_000;

/** Since when the server has not answered, and why. */
export const outage = new Observable<{ since: string; cause: string } | null>(null);

export interface Live<T> {
  data?: T;
  error?: string;
}

/** Ends early at a change made here. In a hidden tab it lasts until the tab is shown. */
function pause(ms: number): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      if (document.hidden) return;
      clearTimeout(timer);
      unwatch();
      document.removeEventListener("visibilitychange", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    const unwatch = changesMade.watch(wake);
    document.addEventListener("visibilitychange", wake);
  });
}

async function poll<T>(path: string, signal: AbortSignal, tell: (live: Live<T>) => void): Promise<void> {
  let last: string | undefined;
  while (!signal.aborted) {
    const [beganMs, changes] = [performance.now(), changesMade.get()];
    let workMs = 0;
    try {
      const text = await read(path);
      workMs = performance.now() - beganMs;
      outage.set(null);
      if (text !== last && !signal.aborted) tell({ data: JSON.parse(text) });
      last = text;
    } catch (error) {
      const { message } = error as Error;
      if (isOutage(error)) outage.set(outage.get() ?? { since: new Date().toISOString(), cause: message });
      else if (!signal.aborted) {
        last = undefined;
        tell({ error: message });
      }
    }
    if (changes === changesMade.get())
      await pause(Math.min(LONGEST_PAUSE_MS, Math.max(EVERY_MS, workMs * PAUSE_PER_WORK)));
  }
}

/**
 * What the API answers at a path, kept fresh. The last answer stays through an outage, and until a new path has one.
 * It polls: a browser has six connections to a server for all its tabs, which streams would use up.
 */
export function useLive<T>(path: string | null): Live<T> {
  const [live, setLive] = useState<Live<T>>({});
  useEffect(() => {
    if (path === null) return undefined;
    const stop = new AbortController();
    void poll<T>(path, stop.signal, setLive);
    return () => stop.abort();
  }, [path]);
  return path === null ? {} : live;
}
