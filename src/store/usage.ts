import type { UsageView } from "../model/views.ts";
import type { Reader } from "./driver.ts";
import { readColumn } from "./reading.ts";
import * as reads from "./sql/reads.ts";
import { fromStored } from "./sql/text.ts";

/** Attempts are summed this many at a time, so that no statement runs for long. */
const ATTEMPTS_PER_READ = 50_000;
const HOUR_MS = 3_600_000;
const GIB = 2 ** 30;

type UsageRow = [user: string, queue: string, attempts: number, milliCpuMs: number, byteMs: number, gpuMs: number];

/** An attempt that has not ended counts up to `nowMs`. */
export async function readUsage(reader: Reader, fromMs: number, toMs: number, nowMs: number): Promise<UsageView[]> {
  const totals = new Map<string, UsageView>();
  const period = { fromMs: Math.floor(fromMs), toMs: Math.floor(toMs), nowMs };
  for (let nextId = 0; fromMs < toMs; ) {
    const [firstId] = await readColumn<number>(reader, reads.nextAttemptId(nextId));
    if (firstId === undefined) break;
    nextId = firstId + ATTEMPTS_PER_READ;
    for (const row of await reader.query(reads.usage(firstId, nextId, period))) add(totals, row as UsageRow);
  }
  return [...totals].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, total]) => total);
}

function add(totals: Map<string, UsageView>, [user, queue, attempts, milliCpuMs, byteMs, gpuMs]: UsageRow): void {
  const key = `${user}\0${queue}`;
  const before = totals.get(key);
  totals.set(key, {
    user: fromStored(user),
    queue: fromStored(queue),
    attempts: (before?.attempts ?? 0) + attempts,
    cpuHours: (before?.cpuHours ?? 0) + milliCpuMs / 1000 / HOUR_MS,
    memoryGibHours: (before?.memoryGibHours ?? 0) + byteMs / GIB / HOUR_MS,
    gpuHours: (before?.gpuHours ?? 0) + gpuMs / HOUR_MS,
  });
}
