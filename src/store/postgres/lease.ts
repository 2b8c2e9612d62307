import { schemaTooNew } from "../operations/migrate.ts";
import type { Driver } from "../sql/driver.ts";
import { SCHEMA_VERSION } from "../sql/migrations.ts";
import type { Row } from "../sql/sql.ts";
import type { LeaseHolder, LeaseOutcome } from "../store.ts";
import type { Connections } from "./connections.ts";
import { toQuery } from "./encode.ts";
import * as statements from "./statements.ts";

/** How often a takeover that is waiting looks at what is in its way. */
const UNBLOCK_EVERY_MS = 100;

type Taken = [epoch: number | null, holder: string | null, leftMs: number, schemaVersion: number, databaseMs: number];

/**
 * A write is one statement, which the database finishes whatever becomes of its sender. Only a sender that stalls
 * within the last few bytes, between Execute and Sync, keeps its lock; the takeover ends that session.
 */
async function take(connections: Connections, holder: LeaseHolder, leaseMs: number): Promise<Row[]> {
  const session = await connections.session();
  let timer: NodeJS.Timeout | undefined;
  let waiting = true;
  const unblockSoon = (pid: number): void => {
    timer = setTimeout(async () => {
      // If this fails, the takeover runs out of time and says so.
      await connections.query(toQuery(statements.endStalledBlockers(pid))).catch(() => {});
      if (waiting) unblockSoon(pid);
    }, UNBLOCK_EVERY_MS);
  };
  try {
    unblockSoon((await session.query(toQuery(statements.OWN_PROCESS)))[0]?.[0] as number);
    const identity = JSON.stringify({ id: holder.id, url: holder.url });
    return await session.query(toQuery(statements.takeLease(identity, Math.ceil(leaseMs))));
  } finally {
    waiting = false;
    clearTimeout(timer);
    session.release();
  }
}

/** `connections` serve nothing else, so that a renewal never queues behind a commit. */
export function leaseOn(connections: Connections, label: string): Driver["lease"] {
  return {
    async acquire(holder, leaseMs): Promise<LeaseOutcome> {
      const [epoch, leader, leftMs, schemaVersion, databaseMs] = (await take(connections, holder, leaseMs))[0] as Taken;
      if (epoch !== null) return { held: true, epoch, databaseMs };
      if (schemaVersion > SCHEMA_VERSION) throw schemaTooNew(label, schemaVersion, SCHEMA_VERSION);
      // A lease that had run out has just gone to another server, which the next call will name.
      if (leader === null || leftMs <= 0) return { held: false, leader: null, expiresInMs: 0 };
      return { held: false, leader: JSON.parse(leader), expiresInMs: leftMs };
    },
    async renew(epoch, leaseMs): Promise<boolean> {
      return (await connections.query(toQuery(statements.renewLease(epoch, Math.ceil(leaseMs))))).length > 0;
    },
    async release(epoch): Promise<void> {
      await connections.query(toQuery(statements.releaseLease(epoch)));
    },
  };
}
