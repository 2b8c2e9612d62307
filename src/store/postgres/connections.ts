import pg from "pg";
import { Mutex } from "../mutex.ts";
import type { Row } from "../sql/sql.ts";
import { StoreError } from "../store.ts";
import type { Query } from "./encode.ts";
import { FENCED, SESSION_SETTINGS } from "./statements.ts";

export interface Target {
  url: string;
  /** Without the password. */
  label: string;
  /** How long the database may take to accept a connection, or to answer a small statement. */
  timeoutMs: number;
}

/** Large statements get a further millisecond for this many bytes. */
const BYTES_PER_MS = 2000;
const DISK_FULL = "53100";
/** Wrong credentials, no such database, no permission, damaged data. */
const LASTING_FAILURES = /^(28...|3D000|42501|XX00[12])$/;

const TYPES: pg.CustomTypesConfig = {
  getTypeParser: (oid, format) => (oid === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(oid, format)),
};

function toStoreError(error: unknown, label: string): StoreError {
  if (error instanceof StoreError) return error;
  const { message, code = "" } = error as Error & { code?: string };
  if (code === FENCED) return new StoreError("fenced", "another server has taken over");
  if (code === DISK_FULL) return new StoreError("full", `the disk of ${label} is full; free some space on it`);
  if (LASTING_FAILURES.test(code)) return new StoreError("unusable", `cannot use ${label}: ${message}`);
  return new StoreError("unavailable", `${label} is unavailable: ${message || code}`);
}

function sizeOf({ values }: Query): number {
  return values.reduce<number>((total, value) => total + (Buffer.isBuffer(value) ? value.length : 0), 0);
}

/** Ending a connection politely would wait on a link that may be dead. */
function destroyConnection(client: pg.PoolClient): void {
  (client as pg.PoolClient & pg.Client).connection.stream.destroy();
}

/** One connection, on loan from its pool until `release`. Statements run in the order given. */
export class Session {
  private broken = false;
  private released = false;
  private readonly mutex = new Mutex();

  constructor(
    private readonly client: pg.PoolClient,
    private readonly target: Target,
    private readonly onSilence: () => void,
  ) {}

  query(query: Query, timeoutMs = this.target.timeoutMs): Promise<Row[]> {
    return this.mutex.run(() => this.send(query, timeoutMs + sizeOf(query) / BYTES_PER_MS));
  }

  release(): void {
    this.released = true;
    this.client.release(this.broken);
  }

  private async send(query: Query, timeoutMs: number): Promise<Row[]> {
    const { label } = this.target;
    if (this.released) throw new StoreError("unavailable", "the read has ended");
    let silent = false;
    let lastChance: NodeJS.Immediate | undefined;
    const giveUp = (): void => {
      silent = true;
      destroyConnection(this.client);
      this.onSilence();
    };
    // If it was this process that stood still, the answer is waiting in the socket, and gets read first.
    const timer = setTimeout(() => {
      lastChance = setImmediate(giveUp);
    }, timeoutMs);
    try {
      return (await this.client.query({ ...query, rowMode: "array" })).rows;
    } catch (error) {
      this.broken = true;
      if (!silent) throw toStoreError(error, label);
      throw new StoreError("unavailable", `${label} is unavailable: no answer in ${Math.round(timeoutMs)} ms`);
    } finally {
      clearTimeout(timer);
      clearImmediate(lastChance);
    }
  }
}

/** A pool on which every wait is bounded. */
export class Connections {
  private readonly pool: pg.Pool;
  /** Each open connection, and whether it is idle. */
  private readonly clients = new Map<pg.PoolClient, boolean>();
  private readonly configured = new WeakSet<pg.PoolClient>();

  constructor(
    private readonly target: Target,
    max: number,
  ) {
    this.pool = new pg.Pool({
      connectionString: target.url,
      max,
      types: TYPES,
      keepAlive: true,
      connectionTimeoutMillis: target.timeoutMs,
      idleTimeoutMillis: 60_000,
      fallback_application_name: "berth",
    });
    // A connection that fails between statements is dropped, or fails its next one. Unheard, it would end the process.
    this.pool.on("error", () => {});
    this.pool.on("connect", (client) => client.on("error", () => {}));
    this.pool.on("acquire", (client) => this.clients.set(client, false));
    this.pool.on("release", (_, client) => this.clients.has(client) && this.clients.set(client, true));
    this.pool.on("remove", (client) => this.clients.delete(client));
  }

  async session(): Promise<Session> {
    let session: Session | undefined;
    try {
      const client = await this.pool.connect();
      session = new Session(client, this.target, () => this.dropIdle());
      if (!this.configured.has(client)) await session.query({ text: SESSION_SETTINGS, values: [] });
      this.configured.add(client);
      return session;
    } catch (error) {
      session?.release();
      throw toStoreError(error, this.target.label);
    }
  }

  async query(query: Query): Promise<Row[]> {
    const session = await this.session();
    return await session.query(query).finally(() => session.release());
  }

  close(): void {
    void this.pool.end().catch(() => {});
    for (const client of this.clients.keys()) destroyConnection(client);
  }

  /** When one connection has gone silent the idle ones probably have too, and each would cost a call to find out. */
  private dropIdle(): void {
    for (const [client, idle] of this.clients) if (idle) destroyConnection(client);
  }
}
