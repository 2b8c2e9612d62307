import { InputError } from "../../model/base/refusal.ts";
import { MAX_READS } from "../operations/fair-reads.ts";
import { readColumn } from "../operations/reading.ts";
import type { Driver, ReadPool, ReadTransaction, Transaction, Write } from "../sql/driver.ts";
import { type Row, Sql } from "../sql/sql.ts";
import { StoreError } from "../store.ts";
import { Connections, type Target } from "./connections.ts";
import { toQuery, toSingleQuery } from "./encode.ts";
import { leaseOn } from "./lease.ts";
import * as statements from "./statements.ts";

const TIMEOUT_MS = 4000;
/** A migration or a restore may rewrite whole tables. */
const ADMINISTRATION_TIMEOUT_MS = 600_000;
const ADMINISTRATION_IDLE_MS = 30_000;
const MAX_PREPARED = 200;

function poolOn(connections: Connections): ReadPool {
  return {
    query: (statement) => connections.query(toQuery(statement)),
    async view(): Promise<ReadTransaction> {
      const session = await connections.session();
      const view: ReadTransaction = {
        query: (statement) => session.query(toQuery(statement)),
        async close(): Promise<void> {
          await view.query(statements.ROLLBACK).catch(() => {});
          session.release();
        },
      };
      try {
        await view.query(statements.BEGIN_VIEW);
        return view;
      } catch (error) {
        session.release();
        throw error;
      }
    },
  };
}

class PostgresDriver implements Driver {
  readonly dialect = statements.DIALECT;
  readonly label: string;
  readonly lease: Driver["lease"];
  readonly leaderReads: ReadPool;
  readonly userReads = (): ReadPool => poolOn(this.pools.userReads);
  readonly longReads = (): ReadPool => poolOn(this.pools.longReads);
  private readonly pools: Record<"writes" | "lease" | "leaderReads" | "userReads" | "longReads", Connections>;
  /** By their text, which varies only with the set of tables that a commit touches. */
  private readonly preparedNames = new Map<string, string>();

  constructor(target: Target) {
    this.label = target.label;
    this.pools = {
      writes: new Connections(target, 1),
      lease: new Connections(target, 2),
      leaderReads: new Connections(target, 3),
      userReads: new Connections(target, MAX_READS.short),
      longReads: new Connections(target, MAX_READS.audits + MAX_READS.dumps),
    };
    this.lease = leaseOn(this.pools.lease, target.label);
    this.leaderReads = poolOn(this.pools.leaderReads);
  }

  async write(epoch: number, writes: Write[]): Promise<void> {
    const query = toSingleQuery(statements.holdEpoch(epoch), writes);
    // A deletion is planned each time, since its best plan changes as the tables grow.
    const name = writes.some((write) => write instanceof Sql) ? undefined : this.preparedName(query.text);
    await this.pools.writes.query({ ...query, name });
  }

  async administer<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    const session = await this.pools.leaderReads.session();
    const query = (statement: Sql): Promise<Row[]> => session.query(toQuery(statement));
    const run = async (writes: Write[]): Promise<void> => {
      for (const write of writes) await session.query(toQuery(write), ADMINISTRATION_TIMEOUT_MS);
    };
    const leaseIsHeld = async (): Promise<boolean> => (await query(statements.LOCK_FREE_LEASE)).length === 0;
    try {
      await query(statements.BEGIN);
      await run([statements.lockForAdministration(ADMINISTRATION_IDLE_MS)]);
      const result = await work({ query, run, leaseIsHeld });
      await run([statements.COMMIT]);
      return result;
    } catch (error) {
      await query(statements.ROLLBACK).catch(() => {});
      throw error;
    } finally {
      session.release();
    }
  }

  async close(): Promise<void> {
    for (const pool of Object.values(this.pools)) pool.close();
  }

  private preparedName(text: string): string | undefined {
    const names = this.preparedNames;
    if (!names.has(text) && names.size < MAX_PREPARED) names.set(text, `commit${names.size}`);
    return names.get(text);
  }
}

/** The URL is never quoted, as it may hold a password. */
function labelOf(url: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  // An unescaped "/", "?" or "#" in a password puts the rest of it, up to the "@", in another part of the URL.
  if (
    !parsed ||
    !/^postgres(ql)?:$/.test(parsed.protocol) ||
    /^[^=]*@/.test(parsed.pathname + parsed.search + parsed.hash)
  ) {
    throw new InputError(
      "the database must be a URL like postgres://USER:PASSWORD@HOST:5432/NAME, with the password percent-encoded",
    );
  }
  return `the PostgreSQL database ${parsed.host}${parsed.pathname}`;
}

export async function openPostgres(url: string, timeoutMs = TIMEOUT_MS): Promise<Driver> {
  const driver = new PostgresDriver({ url, label: labelOf(url), timeoutMs });
  try {
    const [encoding] = await readColumn<string>(driver.leaderReads, statements.SERVER_ENCODING);
    if (encoding === "UTF8") return driver;
    throw new StoreError("unusable", `${driver.label} has the encoding ${encoding}; create one with ENCODING 'UTF8'`);
  } catch (error) {
    await driver.close();
    throw error;
  }
}
