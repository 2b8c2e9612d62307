import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { uptime } from "node:os";
import type { BootClock, Cancel } from "../model/base/host.ts";
import { orUndefined } from "./errors.ts";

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

function monotonicMs(): number {
  return Number(process.hrtime.bigint() / 1000n) / 1000;
}

/** How far the wall clock and the boot clock were ahead of the monotonic one when the latter was last read. */
let lead: { wallMs: number; bootMs: number } | undefined;

/** The uptime is coarse and slow to read, so it is read again only after what may have been a sleep. */
function bootMs(): number {
  const nowMs = monotonicMs();
  const wallMs = Date.now() - nowMs;
  if (!lead || Math.abs(wallMs - lead.wallMs) > 100) lead = { wallMs, bootMs: uptime() * 1000 - monotonicMs() };
  return nowMs + lead.bootMs;
}

let boot: string | undefined;

/** Where the system does not name its boots, each process stands for one. */
function bootId(): string {
  boot ??= orUndefined(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()) ?? randomUUID();
  return boot;
}

export const systemClock: BootClock = { wallMs: () => Date.now(), monotonicMs, bootMs, bootId, after };
