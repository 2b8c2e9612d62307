import type { Cancel, Clock } from "../model/host.ts";

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

function after(delayMs: number, action: () => void): Cancel {
  if (delayMs <= 0) {
    const immediate = setImmediate(action);
    return () => clearImmediate(immediate);
  }
  let timer: NodeJS.Timeout;
  const wait = (leftMs: number): void => {
    const next = leftMs > LONGEST_TIMER_MS ? () => wait(leftMs - LONGEST_TIMER_MS) : action;
    timer = setTimeout(next, Math.min(Math.ceil(leftMs), LONGEST_TIMER_MS));
  };
  wait(delayMs);
  return () => clearTimeout(timer);
}

export const systemClock: Clock = {
  wallMs: () => Date.now(),
  monotonicMs: () => Number(process.hrtime.bigint() / 1000n) / 1000,
  after,
};
