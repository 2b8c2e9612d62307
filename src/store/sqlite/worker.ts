import { pathToFileURL } from "node:url";
import { parentPort, workerData } from "node:worker_threads";
import Database from "libsql";
import type { Row } from "../sql/sql.ts";
import { CommitMarker, nextCommit } from "./commit-marker.ts";
import type { Answer, Call, Command, Step, WorkerSettings } from "./messages.ts";

/** libsql blocks its thread, so it runs here, where a slow disk cannot stall the server. */

const MAX_PREPARED = 200;
const BUSY_TIMEOUT_MS = 5000;
const WRITER_SETTINGS = `PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
  PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 4096; PRAGMA journal_size_limit = 67108864`;

/**
 * A checkpoint holds up the next commit for as long as it takes to copy the pages that have changed, so one is made
 * whenever they come to about this much. A row is taken to change `ROW_BYTES` of index pages besides its own text.
 */
const CHECKPOINT_BYTES = 4 * 1024 * 1024;
const ROW_BYTES = 1024;

const marker = new CommitMarker((workerData as WorkerSettings).path);

class Connection {
  private changedBytes = 0;
  /** Unknown at first, and after a commit that failed. */
  private lastCommit: number | undefined;
  private readonly db: Database.Database;
  private readonly prepared = new Map<string, Database.Statement>();

  constructor({ path, readOnly }: WorkerSettings) {
    this.db = new Database(`${pathToFileURL(path)}?mode=${readOnly ? "ro" : "rw"}`, { timeout: BUSY_TIMEOUT_MS });
    if (!readOnly) this.db.exec(WRITER_SETTINGS);
  }

  query(text: string, parameters: Row): Row[] {
    return this.using(text, (statement) => statement.raw().all(parameters) as Row[]);
  }

  exec(text: string): void {
    this.db.exec(text);
  }

  run(steps: Step[]): void {
    for (const { text, rows, rowsPerRun } of steps) {
      this.changedBytes += rows.length * rowsPerRun * ROW_BYTES;
      for (const row of rows) for (const value of row) if (typeof value === "string") this.changedBytes += value.length;
      this.using(text, (statement) => {
        for (const row of rows) statement.run(row);
      });
    }
  }

  /** It follows the commit's answer, where SQLite's own checkpoint would delay it. A failure loses nothing. */
  checkpointIfDue(): void {
    if (this.changedBytes < CHECKPOINT_BYTES || this.db.inTransaction) return;
    this.changedBytes = 0;
    try {
      this.db.exec("PRAGMA wal_checkpoint(PASSIVE)");
    } catch {}
  }

  runAtomically(steps: Step[]): void {
    this.db.exec("BEGIN IMMEDIATE");
    try {
      this.run(steps);
      this.commit();
    } finally {
      this.rollback();
    }
  }

  /** Numbers the commit in the database's header, and in the marker file once it is on disk. */
  commit(): void {
    const number = nextCommit(this.lastCommit ?? (this.query("PRAGMA user_version", [])[0]?.[0] as number));
    this.lastCommit = undefined;
    this.db.exec(`PRAGMA user_version = ${number}; COMMIT`);
    this.lastCommit = number;
    marker.record(number);
  }

  /** After some errors, a full disk among them, SQLite has rolled back by itself. */
  rollback(): void {
    if (this.db.inTransaction) this.db.exec("ROLLBACK");
  }

  private using<T>(text: string, use: (statement: Database.Statement) => T): T {
    const statement = this.prepared.get(text) ?? this.db.prepare(text);
    if (this.prepared.size < MAX_PREPARED) this.prepared.set(text, statement);
    return use(statement);
  }
}

const connections: Connection[] = [];

function createEmpty(path: string, applicationId: number): void {
  const db = new Database(":memory:");
  db.exec(`PRAGMA application_id = ${applicationId}`);
  db.prepare("VACUUM INTO ?").run([path]);
}

function perform(number: number, command: Command): Row[] {
  if (command.type === "create") {
    createEmpty(command.path, command.applicationId);
    return [];
  }
  connections[number] ??= new Connection(workerData);
  const connection = connections[number];
  if (command.type === "query") return connection.query(command.text, command.parameters);
  if (command.type === "exec") connection.exec(command.text);
  else if (command.type === "commit") connection.commit();
  else if (command.type === "rollback") connection.rollback();
  else if (command.atomic) connection.runAtomically(command.steps);
  else connection.run(command.steps);
  return [];
}

function answer({ connection, command }: Call): Answer {
  const beganMs = performance.now();
  try {
    return { rows: perform(connection, command), tookMs: performance.now() - beganMs };
  } catch (error) {
    const { message, rawCode } = error as Error & { rawCode?: number };
    return { failure: { message, code: rawCode } };
  }
}

parentPort?.on("message", (call: Call) => {
  parentPort?.postMessage(answer(call));
  connections[call.connection]?.checkpointIfDue();
});
