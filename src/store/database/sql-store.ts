import { type RotatedToken, seedsOf } from "../../model/base/credentials.ts";
import type { Hash } from "../../model/base/ids.ts";
import type { ClusterEvent } from "../../model/records/events.ts";
import type { JobRecord } from "../../model/records/job.ts";
import { mendTime } from "../mend/time.ts";
import { Mutex } from "../mutex.ts";
import { chartsOn } from "../operations/charts.ts";
import { checkRestorable, prepareCounters, readIssuedIds, restore } from "../operations/dump.ts";
import { FairReads } from "../operations/fair-reads.ts";
import { load, loadPast } from "../operations/load.ts";
import { type Pruner, prune } from "../operations/prune.ts";
import {
  inReadTransaction,
  parts,
  readColumn,
  readContent,
  readRecords,
  readSingleton,
} from "../operations/reading.ts";
import { carryRevocations, readReplacedAccess } from "../operations/revocations.ts";
import { ContentStages } from "../operations/staging.ts";
import { readStepTasks, readTasks } from "../operations/tasks.ts";
import { uploadsOn } from "../operations/uploads.ts";
import { readUsage } from "../operations/usage.ts";
import type { Driver, ReadPool, Write } from "../sql/driver.ts";
import { keyBeforeLast } from "../sql/listings.ts";
import * as reads from "../sql/reads.ts";
import { attemptOf } from "../sql/rows.ts";
import * as writes from "../sql/writes.ts";
import type { LeaderStore, Pruned, Requester, Store, StoreQueries } from "../store.ts";

/** No user has an empty name. */
const THE_SERVER: Requester = {
  user: "",
  pace: async () => {},
  take: (limiter) => limiter.take(""),
  chargeThread: () => {},
};

function leaderStoreOn(driver: Driver, mutex: Mutex, stages: ContentStages): LeaderStore {
  return {
    ...driver.lease,
    load: () => inReadTransaction(driver.leaderReads, load),
    loadPast: (query) => loadPast(driver.leaderReads, query),
    async commit(epoch, commit): Promise<void> {
      const statements = writes.commit(commit);
      await mutex.run(() => driver.write(epoch, statements));
    },
    content: (hash) => readContent(driver.leaderReads, hash),
    async prune(epoch, { historyBeforeMs, requestsBeforeMs }): Promise<Pruned> {
      const db: Pruner = {
        query: (statement) => driver.leaderReads.query(statement),
        write: (statements) => driver.write(epoch, statements),
      };
      return mutex.run(async () => {
        const isStageLeft = await stages.prune(db);
        const { more, attempts } = await prune(db, Math.floor(historyBeforeMs), Math.floor(requestsBeforeMs));
        return { more: more || isStageLeft, attempts };
      });
    },
  };
}

function queriesOn(pool: ReadPool): StoreQueries {
  return {
    job: async (id) => (await readRecords<JobRecord>(pool, reads.jobsById([id])))[0],
    jobs: (filter) => readRecords(pool, reads.jobs(filter)),
    jobsInParts: (filter) => parts(pool, reads.jobListing(filter), filter.limit),
    tasks: (job, query) => inReadTransaction(pool, (view) => readTasks(view, job, query)),
    stepTasks: (job, query) => inReadTransaction(pool, (view) => readStepTasks(view, job, query)),
    steps: (job, query) => readRecords(pool, reads.steps(job, query)),
    stepsInParts: (job, query) => parts(pool, reads.stepListing(job, query), query.limit),
    quorums: (job, positions) => readRecords(pool, reads.quorums(job, positions)),
    attempt: async (id) => (await pool.query(reads.attempt(id))).map(attemptOf)[0],
    endedAttempts: async (job, after, limit) =>
      (await pool.query(reads.endedAttempts(job, after, limit))).map(attemptOf),
    liveAttempts: async (job, limit) => (await pool.query(reads.liveAttempts(job, limit))).map(attemptOf),
    incompleteAttempts: async (job, limit) => (await pool.query(reads.incompleteAttempts(job, limit))).map(attemptOf),
    async *eventsInParts(query): AsyncGenerator<ClusterEvent[]> {
      const listing = reads.eventListing(query);
      const after = query.after ?? (await readColumn<number>(pool, keyBeforeLast(listing, query.limit)))[0];
      yield* parts<ClusterEvent>(pool, listing, query.limit, after);
    },
    apps: (query) => readRecords(pool, reads.apps(query)),
    endedReservations: (limit) => readRecords(pool, reads.endedReservations(limit)),
    usage: (fromMs, toMs) => readUsage(pool, fromMs, toMs, Date.now()),
  };
}

/** The store, on either database. The schema must be up to date. */
export function storeOn(driver: Driver): Store {
  const shared = new FairReads(driver);
  const own = shared.poolOf(THE_SERVER);
  // Pruning reads, then deletes: a write in between could come to rest on what it is about to delete.
  const mutex = new Mutex();
  const write = (epoch: number, all: Write[]): Promise<void> => mutex.run(() => driver.write(epoch, all));
  const stages = new ContentStages();
  const store: Store = {
    ...leaderStoreOn(driver, mutex, stages),
    ...uploadsOn(own, write),
    stage: (epoch) => stages.begin((all) => write(epoch, all)),
    ...queriesOn(own),
    ...chartsOn(own),
    ...shared.longReadsOf(THE_SERVER),
    for(requester): Store {
      const pool = shared.poolOf(requester);
      // The commit loop's `content` would use the connection that commits.
      const content: Store["content"] = (hash) => readContent(pool, hash);
      const reading = [queriesOn(pool), chartsOn(pool), uploadsOn(pool, write), shared.longReadsOf(requester)];
      return Object.assign(Object.create(store), ...reading, { content });
    },
    identity: () => readSingleton(driver.leaderReads, "identity"),
    tokenSeeds: async () => seedsOf(await readRecords<RotatedToken>(driver.leaderReads, reads.ROTATED_TOKENS)),
    create: (identity, admin) =>
      driver.administer(async (transaction) => {
        if (await readSingleton(transaction, "identity")) return false;
        await transaction.run(writes.createCluster(identity, admin));
        return true;
      }),
    replaceIdentity: (identity) =>
      driver.administer((transaction) => transaction.run([writes.setSingleton("identity", identity)])),
    async unreferencedBlobs(hashes): Promise<Hash[]> {
      const referenced = new Set(await readColumn<string>(own, reads.referencedBlobs(hashes)));
      return hashes.filter((hash) => !referenced.has(hash));
    },
    restore: (parts, { replace }) =>
      driver.administer(async (transaction) => {
        await checkRestorable(transaction, driver.label, replace);
        const replaced = await readIssuedIds(transaction);
        const access = await readReplacedAccess(transaction);
        await restore(transaction, parts);
        await prepareCounters(transaction, replaced);
        return access && carryRevocations(transaction, access);
      }),
    mendTime: (nowMs) => driver.administer((transaction) => mendTime(transaction, driver.label, nowMs)),
    close: () => driver.close(),
  };
  return store;
}
