import { joined, type Sql, sql, verbatim } from "./sql.ts";

/** Some records of one table, in the order of a key that is unique among those that `scope` chooses. */
export interface Listing {
  table: string;
  key: string;
  scope?: Sql;
  where: Sql;
  /** Conditions of which each record meets just one. Each is read by an index of its own, and the results are merged. */
  branches?: Sql[];
  descending?: boolean;
}

/**
 * Rows of a key and a record, from after the key `last`. It stops at `rows`, or at the record that reaches `bytes`,
 * and neither database reads the records beyond that.
 */
export function partOf(listing: Listing, last: number | undefined, rows: number, bytes: number): Sql {
  const { scope = sql`TRUE`, where, branches = [sql`TRUE`], descending } = listing;
  const [table, key] = [verbatim(listing.table), verbatim(listing.key)];
  const order = verbatim(descending ? "DESC" : "ASC");
  const beyond = last === undefined ? sql`TRUE` : sql`${key} ${verbatim(descending ? "<" : ">")} ${last}`;
  const found = branches.map(
    (branch) => sql`SELECT * FROM (SELECT ${key} AS place, octet_length(record) AS bytes FROM ${table}
      WHERE ${beyond} AND ${where} AND ${branch} ORDER BY ${key} ${order} LIMIT ${rows}) AS branch`,
  );
  return sql`SELECT place, (SELECT record FROM ${table} WHERE ${scope} AND ${key} = place) FROM (
      SELECT place, sum(bytes) OVER (ORDER BY place ${order}) - bytes AS earlier FROM (
        ${joined(" UNION ALL ", found)} ORDER BY place ${order} LIMIT ${rows}) AS found
    ) AS summed WHERE earlier < ${bytes} ORDER BY place ${order}`;
}

/** The key of the last record that is not among the last `count`. */
export function keyBeforeLast({ table, key, where }: Listing, count: number): Sql {
  const column = verbatim(key);
  return sql`SELECT ${column} FROM ${verbatim(table)} WHERE ${where} ORDER BY ${column} DESC LIMIT 1 OFFSET ${count}`;
}
