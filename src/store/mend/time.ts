import { pages, readSingleton } from "../operations/reading.ts";
import type { Transaction } from "../sql/driver.ts";
import { wholeRows } from "../sql/scans.ts";
import type { Row } from "../sql/sql.ts";
import { TABLES, type Table } from "../sql/tables.ts";
import { setSingleton } from "../sql/writes.ts";
import { StoreError } from "../store.ts";
import { cutJumps } from "./cuts.ts";
import { type Mend, mendRecord } from "./records.ts";

function isInstant(column: string): boolean {
  return column.endsWith("_ms");
}

/** When anything happened, up to the last commit, in order. */
async function readInstants(transaction: Transaction, storedMs: number): Promise<Float64Array> {
  const instantsMs = [storedMs];
  for (const table of [TABLES.events, TABLES.attempts]) {
    const scan = { ...wholeRows(table), columns: Object.keys(table.columns).filter(isInstant) };
    for await (const rows of pages(transaction, scan))
      instantsMs.push(...rows.flatMap((row) => row.slice(table.keyLength).filter((ms) => typeof ms === "number")));
  }
  return Float64Array.from(instantsMs).sort();
}

async function mendTable(transaction: Transaction, table: Table, mend: Mend): Promise<void> {
  const columns = Object.keys(table.columns);
  const whole = { ...table, updates: columns.slice(table.keyLength) };
  const mendRow = (row: Row): Row =>
    columns.map((column, at) => {
      const value = row[at] ?? null;
      if (column === "record") return JSON.stringify(mendRecord(table.name, JSON.parse(value as string), mend));
      return isInstant(column) && typeof value === "number" ? mend.retime(value) : value;
    });
  for await (const old of pages(transaction, wholeRows(table))) {
    const rows = old.map(mendRow).filter((row, n) => row.some((value, at) => value !== old[n]?.[at]));
    if (rows.length > 0) await transaction.run([{ table: whole, rows }]);
  }
}

/** How far a stopped cluster's time is ahead of `nowMs`. It reads only what every schema has. */
export async function readAheadMs(transaction: Transaction, label: string, nowMs: number): Promise<number> {
  if (await transaction.leaseIsHeld())
    throw new StoreError("unusable", `a server is using ${label}; stop all of its servers, then mend its time`);
  if (!(await readSingleton(transaction, "identity"))) throw new StoreError("unusable", `${label} holds no cluster`);
  const counters = await readSingleton(transaction, "counters");
  return Math.max(0, (counters?.nowMs ?? nowMs) - nowMs);
}

/** See `Store.mendTime`. */
export async function mendTime(transaction: Transaction, label: string, nowMs: number): Promise<{ aheadMs: number }> {
  const aheadMs = await readAheadMs(transaction, label, nowMs);
  const counters = await readSingleton(transaction, "counters");
  if (!counters || aheadMs === 0) return { aheadMs };

  const storedMs = counters.nowMs;
  const retime = cutJumps(await readInstants(transaction, storedMs), nowMs);
  for (const table of Object.values<Table>(TABLES)) {
    // Output is by far the largest, and has no times.
    if (("record" in table.columns && table !== TABLES.outputs) || table === TABLES.uploads)
      await mendTable(transaction, table, { retime, nowMs, storedMs });
  }
  const mended = { ...counters, nowMs: retime(storedMs), clock: undefined, mendedSeq: counters.lastSeq };
  await transaction.run([setSingleton("counters", mended)]);
  return { aheadMs };
}
