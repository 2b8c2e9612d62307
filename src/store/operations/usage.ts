import { earlierUser, lastJobBefore } from "../../model/records/ownership.ts";
import type { UserRecord } from "../../model/records/user.ts";
import type { UsageView } from "../../model/wire/views.ts";
import type { Reader } from "../sql/driver.ts";
import * as reads from "../sql/reads.ts";
import * as scans from "../sql/scans.ts";
import { TABLES } from "../sql/tables.ts";
import { fromStored } from "../sql/text.ts";
import { readColumn, scanAll } from "./reading.ts";

/** Attempts are summed this many at a time, so that no statement runs for long. */
const ATTEMPTS_PER_READ = 50_000;
const HOUR_MS = 3_600_000;
const GIB = 2 ** 30;

type Sums = [attempts: number, milliCpuMs: number, byteMs: number, gpuMs: number];
type UsageRow = [user: string, queue: string, firstJob: number, lastJob: number, ...Sums];

/** An attempt that has not ended counts up to `nowMs`. */
export async function readUsage(reader: Reader, fromMs: number, toMs: number, nowMs: number): Promise<UsageView[]> {
  const totals = new Map<string, UsageView>();
  const period = { fromMs: Math.floor(fromMs), toMs: Math.floor(toMs), nowMs };
  const users = await scanAll<UserRecord>(reader, scans.records(TABLES.users));
  const lastJobs = new Map(users.map((user) => [user.name, lastJobBefore(user)]));
  const isEarlier = (user: string, job: number): boolean => job <= (lastJobs.get(fromStored(user)) ?? 0);
  for (let nextId = 0; fromMs < toMs; ) {
    const [firstId] = await readColumn<number>(reader, reads.nextAttemptId(nextId));
    if (firstId === undefined) break;
    nextId = firstId + ATTEMPTS_PER_READ;
    const read = async (mixed: UsageRow[]): Promise<UsageRow[]> => {
      const names = new Set(mixed.map(([user]) => user));
      const apart = [...names].map((user) => ({ user, lastJob: lastJobs.get(user) ?? 0 }));
      return (await reader.query(reads.usage(firstId, nextId, period, apart))) as UsageRow[];
    };
    const rows = await read([]);
    // Seldom does a row mix two people of one name, so the statement is not burdened with every user.
    const mixed = rows.filter(([user, , first, last]) => isEarlier(user, first) && !isEarlier(user, last));
    for (const [user, queue, job, , ...sums] of mixed.length > 0 ? await read(mixed) : rows)
      add(totals, isEarlier(user, job) ? earlierUser(user) : user, queue, sums);
  }
  return [...totals].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, total]) => total);
}

function add(
  totals: Map<string, UsageView>,
  user: string,
  queue: string,
  [attempts, milliCpuMs, byteMs, gpuMs]: Sums,
): void {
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
