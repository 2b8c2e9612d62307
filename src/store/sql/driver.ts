import type { LeaderStore, Requester } from "../store.ts";
import type { ColumnTypes } from "./migrations.ts";
import type { Row, Sql } from "./sql.ts";
import type { Upsert } from "./tables.ts";

/** All that differs between the databases. Every failure is a `StoreError`. */

export type Write = Sql | Upsert;

export interface Reader {
  query(statement: Sql): Promise<Row[]>;
  /** Set if it reads for a user, whose work is done in small steps with this between them. */
  pace?(): Promise<void>;
}

/** Its reads all see one moment. */
export interface ReadTransaction extends Reader {
  /** Never fails. */
  close(): Promise<void>;
}

/** Connections of its own, so that one kind of work does not queue behind another. */
export interface ReadPool extends Reader {
  view(): Promise<ReadTransaction>;
}

export interface Transaction extends Reader {
  /** In order. */
  run(writes: Write[]): Promise<void>;
  /** Whether a server holds the lease. If not, none can take it until the transaction ends. */
  leaseIsHeld(): Promise<boolean>;
}

export interface Dialect {
  types: ColumnTypes;
  /** Gives a row if there is a `schema_version` table. */
  findVersionTable: Sql;
  /** What an empty database needs ahead of the first migration. */
  prelude: Sql[];
}

export interface Driver {
  /** Names the database in messages. */
  readonly label: string;
  readonly dialect: Dialect;
  readonly lease: Pick<LeaderStore, "acquire" | "renew" | "release">;
  /** For the commit loop. */
  readonly leaderReads: ReadPool;
  /** For a user's questions. A slow one does not hold up another user's. */
  userReads(requester: Requester): ReadPool;
  /** For their audits and backups. */
  longReads(requester: Requester): ReadPool;
  /**
   * All or nothing, and only while `epoch` is the latest. No write may depend on the effect of another, or touch the
   * same row: PostgreSQL runs them as one statement.
   */
  write(epoch: number, writes: Write[]): Promise<void>;
  /** For setting a store up, outside any epoch. One runs at a time among all servers. */
  administer<T>(work: (transaction: Transaction) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}
