import { type RotatedToken, seedsOf } from "../../model/credentials.ts";
import type { ClusterEvent } from "../../model/events.ts";
import type { Hash } from "../../model/ids.ts";
import type { JobRecord } from "../../model/records.ts";
import { mendTime } from "../mend/time.ts";
import { Turns } from "../mutex.ts";
import { chartsOn } from "../operations/charts.ts";
import { checkRestorable, restore } from "../operations/dump.ts";
import { SharedReads } from "../operations/fair-reads.ts";
import { prepareCounters, readIssuedIds } from "../operations/incarnation.ts";
import { load, recall } from "../operations/load.ts";
import { type Pruner, prune } from "../operations/prune.ts";
import { parts, readColumn, readContent, readRecords, readSingleton, withView } from "../operations/reading.ts";
import { carryEndings, readReplacedAccess } from "../operations/revocations.ts";
import { Stages } from "../operations/staging.ts";
import { readStepTasks, readTasks } from "../operations/tasks.ts";
import { uploadsOn } from "../operations/uploads.ts";
import { readUsage } from "../operations/usage.ts";
import type { Driver, Lane, Write } from "../sql/driver.ts";
import { keyBeforeLast } from "../sql/listings.ts";
import * as reads from "../sql/reads.ts";
import { attemptOf } from "../sql/rows.ts";
import * as writes from "../sql/writes.ts";
import type { Archive, Asker, Ledger, Pruned, Store } from "../store.ts";

/** No user has an empty name. */
const THE_SERVER: Asker = {
  user: "",
  turn: async () => {},
  take: (limiter) => limiter.take(""),
  chargeThread: () => {},
};

function ledgerOn(driver: Driver, turns: Turns, stages: Stages): Ledger {
  return {
    acquire: (holder, leaseMs) => driver.lease.acquire(holder, leaseMs),
    renew: (epoch, leaseMs) => driver.lease.renew(epoch, leaseMs),
    release: (epoch) => driver.lease.release(epoch),
    load: () => withView(driver.ledger, load),
    recall: (query) => recall(driver.ledger, query),
    async commit(epoch, commit): Promise<void> {
      const statements = writes.commit(commit);
      await turns.take(() => driver.write(epoch, statements));
    },
    content: (hash) => readContent(driver.ledger, hash),
    async prune(epoch, { historyBeforeMs, requestsBeforeMs }): Promise<Pruned> {
      const db: Pruner = {
        query: (statement) => driver.ledger.query(statement),
        write: (statements) => driver.write(epoch, statements),
      };
      return turns.take(async () => {
        const isStageLeft = await stages.prune(db);
        const { more, attempts } = await prune(db, Math.floor(historyBeforeMs), Math.floor(requestsBeforeMs));
        return { more: more || isStageLeft, attempts };
      });
    },
  };
}

function archiveOn(lane: Lane): Archive {
  return {
    job: async (id) => (await readRecords<JobRecord>(lane, reads.jobsById([id])))[0],
    jobs: (filter) => readRecords(lane, reads.jobs(filter)),
    jobsInParts: (filter) => parts(lane, reads.jobListing(filter), filter.limit),
    tasks: (job, query) => withView(lane, (view) => readTasks(view, job, query)),
    stepTasks: (job, query) => withView(lane, (view) => readStepTasks(view, job, query)),
    steps: (job, query) => readRecords(lane, reads.steps(job, query)),
    stepsInParts: (job, query) => parts(lane, reads.stepListing(job, query), query.limit),
    ballots: (job, positions) => readRecords(lane, reads.ballots(job, positions)),
    attempt: async (id) => (await lane.query(reads.attempt(id))).map(attemptOf)[0],
    endedAttempts: async (job, after, limit) =>
      (await lane.query(reads.endedAttempts(job, after, limit))).map(attemptOf),
    liveAttempts: async (job, limit) => (await lane.query(reads.liveAttempts(job, limit))).map(attemptOf),
    incompleteAttempts: async (job, limit) => (await lane.query(reads.incompleteAttempts(job, limit))).map(attemptOf),
    async events(query): Promise<ClusterEvent[]> {
      const events = await readRecords<ClusterEvent>(lane, reads.events(query));
      return query.after === undefined ? events.reverse() : events;
    },
    async *eventsInParts(query): AsyncGenerator<ClusterEvent[]> {
      const listing = reads.eventListing(query);
      const after = query.after ?? (await readColumn<number>(lane, keyBeforeLast(listing, query.limit)))[0];
      yield* parts<ClusterEvent>(lane, listing, query.limit, after);
    },
    apps: (query) => readRecords(lane, reads.apps(query)),
    endedReservations: (limit) => readRecords(lane, reads.endedReservations(limit)),
    usage: (fromMs, toMs) => readUsage(lane, fromMs, toMs, Date.now()),
  };
}

/** The store, on either database. The schema must be up to date. */
export function storeOn(driver: Driver): Store {
  const shared = new SharedReads(driver);
  const own = shared.laneOf(THE_SERVER);
  // Pruning reads, then deletes: a write in between could come to rest on what it is about to delete.
  const turns = new Turns();
  const write = (epoch: number, all: Write[]): Promise<void> => turns.take(() => driver.write(epoch, all));
  const stages = new Stages();
  const store: Store = {
    ...ledgerOn(driver, turns, stages),
    ...uploadsOn(own, write),
    stage: (epoch) => stages.begin((all) => write(epoch, all)),
    ...archiveOn(own),
    ...chartsOn(own),
    ...shared.longReadsOf(THE_SERVER),
    for(asker): Store {
      const lane = shared.laneOf(asker);
      // The ledger's own way to contents is through the connection that commits.
      const content: Store["content"] = (hash) => readContent(lane, hash);
      const reading = [archiveOn(lane), chartsOn(lane), uploadsOn(lane, write), shared.longReadsOf(asker), { content }];
      return Object.assign(Object.create(store), ...reading);
    },
    identity: () => readSingleton(driver.ledger, "identity"),
    tokenSeeds: async () => seedsOf(await readRecords<RotatedToken>(driver.ledger, reads.rotatedTokens())),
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
        return access && carryEndings(transaction, access);
      }),
    mendTime: (nowMs) => driver.administer((transaction) => mendTime(transaction, driver.label, nowMs)),
    close: () => driver.close(),
  };
  return store;
}
