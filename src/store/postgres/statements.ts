import type { Dialect } from "../sql/driver.ts";
import { SCHEMA_VERSION } from "../sql/migrations.ts";
import { type Sql, sql, verbatim } from "../sql/sql.ts";

/**
 * The lease is one row. A write locks it FOR KEY SHARE until it has committed. Renewing leaves the key, the epoch,
 * alone and so does not wait for that lock; a takeover changes the key, and does.
 */

/** The SQLSTATE with which `hold_epoch` fails. */
export const FENCED = "BE001";

/** "Brth". */
const ADMINISTRATION_LOCK = 0x42727468;

/** Allows for servers that were given different leases. */
const LEASE_SLACK_MS = 60_000;

const NOW_MS = sql`CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint)`;

export const DIALECT: Dialect = {
  types: { integer: "bigint", text: 'text COLLATE "C"' },
  findVersionTable: sql`SELECT 1 FROM pg_tables WHERE schemaname = 'berth' AND tablename = 'schema_version'`,
  prelude: [
    // IF NOT EXISTS would need the right to create schemas even where an administrator has made this one.
    sql`DO $$ BEGIN IF to_regnamespace('berth') IS NULL THEN CREATE SCHEMA berth; END IF; END $$`,
    verbatim(`CREATE FUNCTION hold_epoch(held bigint) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
      PERFORM FROM lease WHERE epoch = held FOR KEY SHARE;
      IF NOT FOUND THEN RAISE 'epoch % has ended', held USING ERRCODE = '${FENCED}'; END IF;
    END $$`),
  ],
};

/**
 * Every statement is written for an index. The planner is held to that, since after a burst of work its statistics
 * would have it read a whole table for each page.
 */
export const SESSION_SETTINGS = `SET search_path = berth; SET default_transaction_isolation = 'read committed';
  SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
  SET jit = off; SET idle_in_transaction_session_timeout = '10min';
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;

export const SERVER_ENCODING = sql`SHOW server_encoding`;
export const BEGIN_VIEW = sql`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`;
export const BEGIN = sql`BEGIN`;
export const COMMIT = sql`COMMIT`;
export const ROLLBACK = sql`ROLLBACK`;

/** A server that is paused while it holds the lock is cut off after `idleMs`. */
export function lockForAdministration(idleMs: number): Sql {
  return sql`SELECT set_config('idle_in_transaction_session_timeout', ${String(idleMs)}, true),
    pg_advisory_xact_lock(${ADMINISTRATION_LOCK})`;
}

export function holdEpoch(epoch: number): Sql {
  return sql`SELECT hold_epoch(${epoch})`;
}

/**
 * Gives the new epoch or null, then the holder, its time left and the schema's version as they were before, and the
 * time. The row is locked first, so that time spent waiting for it does not come off the new lease.
 *
 * A lease that has far too long to run was last renewed while the database's clock was ahead, and counts as free.
 */
export function takeLease(holder: string, leaseMs: number): Sql {
  return sql`WITH free AS (
      SELECT FROM lease WHERE (expires_ms <= ${NOW_MS} OR holder = ${holder}
          OR expires_ms > ${NOW_MS} + ${2 * leaseMs + LEASE_SLACK_MS})
        AND (SELECT version FROM schema_version) = ${SCHEMA_VERSION} FOR UPDATE
    ), taken AS (
      UPDATE lease SET epoch = epoch + 1, holder = ${holder}, expires_ms = ${NOW_MS} + ${leaseMs}
      WHERE EXISTS (SELECT FROM free) RETURNING epoch
    ) SELECT (SELECT epoch FROM taken), holder, expires_ms - ${NOW_MS}, version, ${NOW_MS}
      FROM lease, schema_version`;
}

export function renewLease(epoch: number, leaseMs: number): Sql {
  return sql`UPDATE lease SET expires_ms = ${NOW_MS} + ${leaseMs} WHERE epoch = ${epoch} RETURNING epoch`;
}

export function releaseLease(epoch: number): Sql {
  return sql`UPDATE lease SET expires_ms = 0 WHERE epoch = ${epoch}`;
}

/** Gives a row if the lease is free. */
export const LOCK_FREE_LEASE = sql`SELECT epoch FROM lease WHERE expires_ms <= ${NOW_MS} FOR UPDATE`;
export const OWN_PROCESS = sql`SELECT pg_backend_pid()`;

/** Ends the sessions that hold up process `pid` while they wait for their own clients. */
export function endStalledBlockers(pid: number): Sql {
  return sql`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE pid = ANY (pg_blocking_pids(${pid})) AND wait_event_type = 'Client'`;
}
