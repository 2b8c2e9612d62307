import type { Hash } from "../../model/base/ids.ts";
import type { Reader, ReadPool } from "../sql/driver.ts";
import { type Listing, partOf } from "../sql/listings.ts";
import * as reads from "../sql/reads.ts";
import { recordOf, type Singletons } from "../sql/rows.ts";
import { pageOf, type Scan } from "../sql/scans.ts";
import type { Row, Sql } from "../sql/sql.ts";
import { fromStored } from "../sql/text.ts";

/** Someone's read is worked through on the event loop, about a millisecond's worth at a time. */
const PART_ROWS = 200;
const PART_BYTES = 256 * 1024;

export async function inReadTransaction<T>(pool: ReadPool, read: (view: Reader) => Promise<T>): Promise<T> {
  const view = await pool.view();
  try {
    return await read(view);
  } finally {
    await view.close();
  }
}

interface Page {
  rows: Row[];
  isFull: boolean;
}

/** For a reader who is paced, a page is no larger than a part. */
async function readPage(reader: Reader, scan: Scan, last: Row | undefined): Promise<Page> {
  let pageRows = reader.pace ? Math.min(scan.pageRows, PART_ROWS) : scan.pageRows;
  const text = scan.columns.find((column) => column === "record" || column === "body");
  if (reader.pace && text) {
    let bytes = 0;
    const sizes = await reader.query(pageOf({ ...scan, pageRows, columns: [`octet_length(${text})`] }, last));
    const filling = sizes.findIndex((row) => {
      bytes += row.at(-1) as number;
      return bytes >= PART_BYTES;
    });
    if (filling >= 0) pageRows = filling + 1;
  }
  const rows = await reader.query(pageOf({ ...scan, pageRows }, last));
  return { rows, isFull: rows.length === pageRows };
}

/** Never yields an empty page. The database fetches the next page while the caller works on this one. */
export async function* pages(reader: Reader, scan: Scan): AsyncGenerator<Row[]> {
  let next: Promise<Page> | undefined = readPage(reader, scan, undefined);
  while (next) {
    const { rows, isFull }: Page = await next;
    next = isFull ? readPage(reader, scan, rows.at(-1)) : undefined;
    // The caller may never come back for it.
    next?.catch(() => {});
    await reader.pace?.();
    if (rows.length > 0) yield rows;
  }
}

/** Up to `limit` records after the key `last`, in parts that are small however large the records are. */
export async function* parts<T>(reader: Reader, listing: Listing, limit: number, last?: number): AsyncGenerator<T[]> {
  for (let left = limit; left > 0; ) {
    const wanted = Math.min(left, PART_ROWS);
    const rows = await reader.query(partOf(listing, last, wanted, PART_BYTES));
    const bytes = rows.reduce((sum, row) => sum + Buffer.byteLength(row[1] as string), 0);
    if (rows.length > 0) yield rows.map(recordOf<T>);
    if (rows.length < wanted && bytes < PART_BYTES) return;
    left -= rows.length;
    last = rows.at(-1)?.[0] as number;
  }
}

export async function scanAll<T>(reader: Reader, scan: Scan, decode: (row: Row) => T = recordOf): Promise<T[]> {
  const all: T[] = [];
  for await (const rows of pages(reader, scan)) all.push(...rows.map(decode));
  return all;
}

export async function readRecords<T>(reader: Reader, statement: Sql): Promise<T[]> {
  const records: T[] = [];
  for (const row of await reader.query(statement)) {
    if (records.push(recordOf<T>(row)) % PART_ROWS === 0 && reader.pace) await reader.pace();
  }
  return records;
}

export async function readColumn<T extends string | number>(reader: Reader, statement: Sql): Promise<T[]> {
  return (await reader.query(statement)).map((row) => row[0] as T);
}

export async function readSingleton<Name extends keyof Singletons>(
  reader: Reader,
  name: Name,
): Promise<Singletons[Name] | undefined> {
  return (await readRecords<Singletons[Name]>(reader, reads.singleton(name)))[0];
}

export async function readContent(reader: Reader, hash: Hash): Promise<string | undefined> {
  const [body] = await readColumn<string>(reader, reads.content(hash));
  return body === undefined ? undefined : fromStored(body);
}
