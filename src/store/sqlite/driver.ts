import type { Cancel } from "../../model/base/host.ts";
import { fileFailure } from "../files.ts";
import { Mutex } from "../mutex.ts";
import { MAX_READS } from "../operations/fair-reads.ts";
import { readColumn } from "../operations/reading.ts";
import type { Dialect, Driver, ReadPool, ReadTransaction, Transaction, Write } from "../sql/driver.ts";
import * as reads from "../sql/reads.ts";
import { Among, type Row, render, Sql, sql } from "../sql/sql.ts";
import { type Table, upsertText } from "../sql/tables.ts";
import * as writes from "../sql/writes.ts";
import { type Requester, StoreError } from "../store.ts";
import { prepareFile } from "./file.ts";
import type { Command, Step } from "./messages.ts";
import { Readers } from "./readers.ts";
import { Thread } from "./thread.ts";
import { WalLimiter } from "./wal-limiter.ts";

/** The commit loop has one too, while it loads. */
const MAX_VIEWS = MAX_READS.short + MAX_READS.audits + MAX_READS.dumps + 1;

/** A call into libsql costs as much as the row that it writes, so rows are written in groups of these sizes. */
const ROWS_PER_STATEMENT = [16, 4, 1];

const DIALECT: Dialect = {
  types: { integer: "INTEGER", text: "TEXT" },
  findVersionTable: sql`SELECT 1 FROM sqlite_schema WHERE name = 'schema_version'`,
  prelude: [],
};

function toQuery(statement: Sql): Extract<Command, { type: "query" }> {
  const parameters: Row = [];
  const text = render(statement, (value) => {
    parameters.push(value instanceof Among ? JSON.stringify(value.values) : value);
    return value instanceof Among ? "IN (SELECT value FROM json_each(?))" : "?";
  });
  return { type: "query", text, parameters };
}

const upserts = new Map<Table, string[]>();

function upsertOf(table: Table, rows: number): string {
  const texts = upserts.get(table) ?? [];
  upserts.set(table, texts);
  texts[rows] ??= upsertText(table, `VALUES ${Array(rows).fill(`(${Object.keys(table.columns).fill("?")})`)}`);
  return texts[rows];
}

function toSteps(all: Write[]): Step[] {
  const steps: Step[] = [];
  for (const write of all) {
    if (write instanceof Sql) {
      const { text, parameters } = toQuery(write);
      const listed = write.values.find((value) => value instanceof Among);
      steps.push({ text, rows: [parameters], rowsPerRun: listed?.values.length ?? 1 });
      continue;
    }
    let at = 0;
    for (const rowsPerRun of ROWS_PER_STATEMENT) {
      const rows: Row[] = [];
      for (; at + rowsPerRun <= write.rows.length; at += rowsPerRun)
        rows.push(([] as Row).concat(...write.rows.slice(at, at + rowsPerRun)));
      if (rows.length > 0) steps.push({ text: upsertOf(write.table, rowsPerRun), rows, rowsPerRun });
    }
  }
  return steps;
}

/** One thread writes and others read, so that no read delays a commit. */
class SqliteDriver implements Driver {
  readonly dialect = DIALECT;
  readonly leaderReads: ReadPool;
  private readonly writer: Thread;
  readonly readers: Readers;
  private readonly walLimiter: WalLimiter;
  private readonly mutex = new Mutex();
  /** The readers' connections that no view is using. Number 0 is for single statements. */
  private readonly idle = Array.from({ length: MAX_VIEWS }, (_, n) => MAX_VIEWS - n);
  private readonly waitingForIdle: ((connection: number) => void)[] = [];
  /** An epoch is stored with its first write and not before, so that a server can lead on a full disk. */
  private epoch = 0;
  private storedEpoch = 0;
  private held = false;

  /** The lock on the data directory keeps other servers out, so the lease is always to be had. */
  readonly lease: Driver["lease"] = {
    acquire: () =>
      this.mutex.run(async () => {
        [this.storedEpoch = 0] = await readColumn<number>(this.leaderReads, reads.EPOCH);
        this.epoch = Math.max(this.epoch, this.storedEpoch) + 1;
        this.held = true;
        return { held: true, epoch: this.epoch };
      }),
    renew: async (epoch) => epoch === this.epoch,
    release: async (epoch) => {
      if (epoch === this.epoch) this.held = false;
    },
  };

  constructor(readonly label: string) {
    this.writer = new Thread({ path: label, readOnly: false });
    this.readers = new Readers(label);
    this.walLimiter = new WalLimiter(label, () => this.mutex.run(() => this.checkpoint()));
    this.leaderReads = { query: (statement) => this.writer.call(0, toQuery(statement)), view: () => this.view() };
  }

  userReads(requester: Requester): ReadPool {
    return this.poolOf(requester, `user ${requester.user}`);
  }

  longReads(requester: Requester): ReadPool {
    return this.poolOf(requester, "long reads");
  }

  write(epoch: number, statements: Write[]): Promise<void> {
    return this.mutex.run(async () => {
      if (epoch !== this.epoch) throw new StoreError("fenced", `epoch ${epoch} has ended`);
      const all = epoch === this.storedEpoch ? statements : [writes.raiseEpoch(epoch), ...statements];
      await this.writer.call(0, { type: "run", steps: toSteps(all), atomic: true });
      this.storedEpoch = epoch;
    });
  }

  administer<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    let hasWritten = false;
    const transaction: Transaction = {
      query: this.leaderReads.query,
      run: async (all) => {
        hasWritten = true;
        await this.writer.call(0, { type: "run", steps: toSteps(all), atomic: false });
      },
      leaseIsHeld: async () => this.held,
    };
    return this.mutex.run(async () => {
      await this.writer.call(0, { type: "exec", text: "BEGIN IMMEDIATE" });
      try {
        const result = await work(transaction);
        // Even an empty commit would be given a number, and so change the file.
        await this.writer.call(0, { type: hasWritten ? "commit" : "rollback" });
        // With the cluster in the main file, a lost log cannot make it look new.
        await this.checkpoint();
        return result;
      } catch (error) {
        await this.writer.call(0, { type: "rollback" });
        throw error;
      }
    });
  }

  /** The writer goes last: SQLite folds the log into the main file as the last connection closes. */
  async close(): Promise<void> {
    await this.readers.close();
    await this.mutex.run(() => this.writer.close());
  }

  private poolOf(requester: Requester, reader: string): ReadPool {
    return {
      query: async (statement) => {
        const leave = await this.walLimiter.admit(reader);
        const { thread, release } = this.readers.lend(requester.user);
        return thread.call(0, toQuery(statement), requester).finally(release).finally(leave);
      },
      view: async () => this.view(requester, await this.walLimiter.admit(reader)),
    };
  }

  /** A failure here loses nothing. */
  private async checkpoint(): Promise<void> {
    await this.writer.call(0, { type: "exec", text: "PRAGMA wal_checkpoint(PASSIVE)" }).catch(() => {});
  }

  private async view(requester?: Requester, closed?: Cancel): Promise<ReadTransaction> {
    const connection = this.idle.pop() ?? (await new Promise<number>((resolve) => this.waitingForIdle.push(resolve)));
    const { thread, release } = this.readers.lend(requester?.user ?? "");
    let open = true;
    const view: ReadTransaction = {
      query: async (statement) => {
        if (!open) throw new StoreError("unavailable", "the read has ended");
        return await thread.call(connection, toQuery(statement), requester);
      },
      close: async () => {
        open = false;
        await thread.call(connection, { type: "rollback" }).catch(() => {});
        release();
        closed?.();
        const next = this.waitingForIdle.shift();
        if (next) next(connection);
        else this.idle.push(connection);
      },
    };
    try {
      await thread.call(connection, { type: "exec", text: "BEGIN" });
      return view;
    } catch (error) {
      await view.close();
      throw error;
    }
  }
}

/** The caller holds the lock on the file's directory. */
export async function openSqlite(path: string): Promise<Driver> {
  const driver = new SqliteDriver(path);
  try {
    await prepareFile(path, driver.readers.first);
    return driver;
  } catch (error) {
    await driver.close();
    throw fileFailure(error, path, "unusable");
  }
}
