import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { openStore } from "../../src/store/database/open.ts";
import { needsThat } from "../support/needs.ts";
import { findPostgres, INSTALL_POSTGRES, startPostgres } from "../support/postgres.ts";
import { changes, HOLDER, IDENTITY, LEASE_MS, user } from "./records.ts";

export const hasPostgres = () =>
  needsThat(findPostgres() !== undefined, `PostgreSQL. Install it with: ${INSTALL_POSTGRES}`);

/** Starts PostgreSQL for the enclosing suite. */
export function usePostgres() {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres?.stop());
  return () => postgres;
}

export function tempDir() {
  const dir = mkdtempSync(join(tmpdir(), "berth-store-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** The simulator's store has only the leader's operations and the history. The contract asks no more of it. */
export const isSql = (store) => "dump" in store;

export async function open(location) {
  if (location.simulated) return location.simulated;
  const store = await openStore({ dataDir: tempDir(), ...location });
  onTestFinished(() => store.close());
  return store;
}

/** Makes a cluster in the store, unless it has one, and leads it. */
export async function lead(store, leaseMs = LEASE_MS) {
  await store.create(IDENTITY, user("admin"));
  const { epoch } = await store.acquire(HOLDER, leaseMs);
  const commit = (fields) => store.commit(epoch, changes(fields));
  const prune = (historyBeforeMs, requestsBeforeMs = 0) => store.prune(epoch, { historyBeforeMs, requestsBeforeMs });
  const pruneAll = async (...cutoffs) => {
    while ((await prune(...cutoffs)).more);
  };
  return { store, epoch, commit, prune, pruneAll };
}

export async function collect(batches) {
  const all = [];
  for await (const batch of batches) all.push(...batch);
  return all;
}

export const historyOf = (store) => store.history((history) => collect(history.entries()));

export const eventsOf = async (store) => (await historyOf(store)).flatMap(({ event }) => event ?? []);

export const loadPast = (store, query) => store.loadPast({ jobs: [], pagesOf: [], apps: [], requests: [], ...query });

/** Those of these jobs that the store still has. */
export const jobsAmong = async (store, jobs) => ids((await loadPast(store, { jobs })).jobs).sort((a, b) => a - b);

export async function rowCounts(store) {
  const counts = {};
  for await (const part of store.dump()) {
    if (part.kind === "rows") counts[part.table] = (counts[part.table] ?? 0) + part.rows.length;
  }
  return counts;
}

export const ids = (records) => records.map((record) => record.id);
export const seqs = (records) => records.map((record) => record.seq);
