import type { Hash } from "../model/ids.ts";
import type { Lane, Reader } from "./driver.ts";
import * as reads from "./sql/reads.ts";
import { recordOf, type Singletons } from "./sql/rows.ts";
import { pageOf, type Scan } from "./sql/scans.ts";
import type { Row, Sql } from "./sql/sql.ts";
import { fromStored } from "./sql/text.ts";

export async function withView<T>(lane: Lane, read: (view: Reader) => Promise<T>): Promise<T> {
  const view = await lane.view();
  try {
    return await read(view);
  } finally {
    await view.close();
  }
}

/** Never yields an empty page. The database fetches the next page while the caller works on this one. */
export async function* pages(reader: Reader, scan: Scan): AsyncGenerator<Row[]> {
  let next: Promise<Row[]> | undefined = reader.query(pageOf(scan, undefined));
  while (next) {
    const rows: Row[] = await next;
    next = rows.length < scan.pageRows ? undefined : reader.query(pageOf(scan, rows.at(-1)));
    // Nobody awaits it if the caller stops early.
    next?.catch(() => {});
    if (rows.length > 0) yield rows;
  }
}

export async function scanAll<T>(reader: Reader, scan: Scan, decode: (row: Row) => T = recordOf): Promise<T[]> {
  const all: T[] = [];
  for await (const rows of pages(reader, scan)) all.push(...rows.map(decode));
  return all;
}

export async function readRecords<T>(reader: Reader, statement: Sql): Promise<T[]> {
  return (await reader.query(statement)).map(recordOf<T>);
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
