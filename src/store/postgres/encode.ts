import type { Write } from "../sql/driver.ts";
import { Among, render, Sql, type Value } from "../sql/sql.ts";
import { upsertText } from "../sql/tables.ts";

export interface Query {
  text: string;
  values: unknown[];
  /** Set to have the connection keep the statement prepared. */
  name?: string;
}

const TEXT_OID = 25;
const ARRAY_HEADER_BYTES = 20;

/** A text[] in PostgreSQL's binary form, which spares both ends the escaping of every quote in every record. */
function textArray(values: (string | null)[]): Buffer {
  const bytes = values.reduce((total, value) => total + 4 + Buffer.byteLength(value ?? ""), ARRAY_HEADER_BYTES);
  const buffer = Buffer.allocUnsafe(bytes);
  let offset = 0;
  // One dimension, may hold nulls, the type, the length, the first index.
  for (const field of [1, 1, TEXT_OID, values.length, 1]) offset = buffer.writeInt32BE(field, offset);
  for (const value of values) {
    const length = buffer.write(value ?? "", offset + 4);
    offset = buffer.writeInt32BE(value === null ? -1 : length, offset) + length;
  }
  return buffer;
}

/** Appends the parameters to `values`. Rows travel as one array for each column. */
function encode(write: Write, values: unknown[]): string {
  const bind = (value: unknown): string => `$${values.push(value)}`;
  if (write instanceof Sql) {
    return render(write, (value) => (value instanceof Among ? `= ANY (${bind(value.values)})` : bind(value)));
  }
  const arrays = Object.values(write.table.columns).map((type, n) => {
    const column = write.rows.map((row) => row[n] as Value);
    return type === "text" ? `${bind(textArray(column as (string | null)[]))}::text[]` : `${bind(column)}::bigint[]`;
  });
  return upsertText(write.table, `SELECT * FROM unnest(${arrays.join(", ")})`);
}

export function toQuery(write: Write): Query {
  const values: unknown[] = [];
  return { text: encode(write, values), values };
}

/** One statement, and so one round trip and one transaction. PostgreSQL runs `first`, then the writes. */
export function toSingleQuery(first: Sql, writes: Write[]): Query {
  const values: unknown[] = [];
  const steps = writes.map((write, n) => `step${n} AS (${encode(write, values)})`);
  return { text: `WITH ${steps.join(", ")} ${encode(first, values)}`, values };
}
