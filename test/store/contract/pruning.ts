import { expect, test } from "vitest";
import { sha256 } from "../../../src/platform/hash.ts";
import { PRUNE_ROWS } from "../../../src/store/operations/prune.ts";
import {
  collect,
  eventsOf,
  historyOf,
  ids,
  isSql,
  jobsAmong,
  lead,
  loadPast,
  open,
  rowCounts,
  seqs,
} from "../harness.ts";
import * as r from "../records.ts";

export function pruningContract(place) {
  test("old jobs go with all that is theirs alone; live and recent ones keep everything", async () => {
    const { store, commit, pruneAll } = await lead(await open(await place()));
    const [own, shared] = [r.content("own"), r.content("shared")];
    const blob = sha256("output");
    await commit({
      jobs: [r.endedJob(1, 20), r.job(2), r.endedJob(3, 100)],
      jobReferences: [
        { job: 1, contents: [own, shared] },
        { job: 2, contents: [shared] },
      ],
      taskPages: r.times(3, (job) => r.page(job, 0, "1s")),
      attempts: [
        r.endedAttempt(1, 1, 10, { placedSeq: 4, stdout: { bytes: 1, blob } }),
        r.endedAttempt(2, 2, 7, { placedSeq: 5 }),
        r.endedAttempt(3, 3, 8, { placedSeq: 6 }),
      ],
      events: [
        ...r.times(3, (job) => r.event(job, 10, "job.submitted", { job })),
        r.event(9, 20, "job.ended", { job: 1 }),
        r.event(11, 100, "job.ended", { job: 3 }),
      ],
      reservations: [r.reservation(1, 20), r.reservation(2, 100), r.reservation(3)],
      requests: [r.request("old", 49), r.request("new", 50)],
    });
    await pruneAll(100, 50);

    expect(await jobsAmong(store, [1, 2, 3])).toEqual([2, 3]);
    expect(seqs(await historyOf(store))).toEqual([2, 3, 5, 6, 7, 8, 11]);
    expect(await store.history(async (history) => history.prunedTo)).toEqual({ seq: 10, atMs: 20 });
    expect([await store.content(own.hash), await store.content(shared.hash)]).toEqual([undefined, "shared"]);
    expect((await loadPast(store, { requests: ["old", "new"] })).requests).toEqual([r.request("new", 50)]);
    if (!isSql(store)) return;
    expect(await store.unreferencedBlobs([blob])).toEqual([blob]);
    expect(await rowCounts(store)).toMatchObject({ task_pages: 2, job_contents: 1, reservations: 2, attempts: 2 });
  });

  test("an ended attempt is loaded while its node has results of it, and pruning names it", async () => {
    const { store, commit, prune } = await lead(await open(await place()));
    const blob = sha256("late");
    const attempt = (id, fields) => r.endedAttempt(id, 1, 10 + id, { placedSeq: id, ...fields });
    const missing = (state) => ({ missing: [{ part: "stdout", state }] });
    await commit({
      jobs: [r.endedJob(1, 20)],
      attempts: [
        attempt(1, {}),
        attempt(2, missing("lost")),
        attempt(3, missing("left")),
        attempt(4, missing("uploading")),
      ],
    });
    expect(ids((await store.load()).retained)).toEqual([3, 4]);
    if (isSql(store)) expect(ids(await store.incompleteAttempts(1, 9))).toEqual([2, 3, 4]);

    await commit({ amended: [attempt(4, { stdout: { bytes: 4, blob } })] });
    expect(ids((await store.load()).retained)).toEqual([3]);
    if (isSql(store)) {
      expect(ids(await store.incompleteAttempts(1, 9))).toEqual([2, 3]);
      expect((await store.attempt(4)).stdout).toEqual({ bytes: 4, blob });
      expect(await store.unreferencedBlobs([blob])).toEqual([]);
    }

    const pruned = [];
    for (let more = true; more; ) {
      const round = await prune(100);
      pruned.push(...round.attempts);
      more = round.more;
    }
    expect(pruned.sort()).toEqual([1, 2, 3, 4]);
    expect((await store.load()).retained).toEqual([]);
  });

  test("the events that say how nodes, queues and reservations stood are kept", async () => {
    const { store, commit, pruneAll } = await lead(await open(await place()));
    const table = [
      ["goes", "node.joined", { node: "a" }],
      ["goes", "node.lost", { node: "a" }],
      ["stays", "node.drained", { node: "a" }],
      ["stays", "node.joined", { node: "a" }],
      ["stays", "node.joined", { node: "b" }],
      ["goes", "node.drained", { node: "b" }],
      ["goes", "node.undrained", { node: "b" }],
      ["stays", "node.lost", { node: "b" }],
      ["goes", "node.joined", { node: "c" }],
      ["goes", "node.removed", { node: "c" }],
      ["goes", "queues.changed"],
      ["stays", "queues.changed"],
      ["goes", "server.leading"],
      ["goes", "reservation.granted", { reservation: r.reservation(1) }],
      ["stays", "reservation.granted", { reservation: r.reservation(2) }],
      ["stays", "reservation.opened", { id: 2 }],
      ["goes", "reservation.cancelled", { id: 1 }],
      ["recent", "reservation.ended", { id: 2 }],
      ["recent", "node.removed", { node: "b" }],
      ["recent", "queues.changed"],
    ];
    const events = table.map(([outcome, type, fields], n) => r.event(n + 1, n + 1, type, { ...fields, outcome }));
    await commit({ events });
    for (const beforeMs of [2, 10, 18]) await pruneAll(beforeMs);
    expect(await eventsOf(store)).toEqual(events.filter((event) => event.outcome !== "goes"));
    await pruneAll(99);
    expect(seqs(await eventsOf(store))).toEqual([3, 4, 20]);
  });

  test("generations go on counting after their applications have gone", async () => {
    const { store, commit, pruneAll } = await lead(await open(await place()));
    const count = PRUNE_ROWS + 5;
    await commit({ apps: [...r.times(count, (n) => r.app("a", n, n, n)), r.app("b", 1, 1)] });
    await pruneAll(10 * count);
    if (isSql(store)) expect(await store.apps({ live: false, limit: 9 })).toEqual([r.app("b", 1, 1)]);
    const apps = [{ user: "ann", id: "a" }];
    expect((await loadPast(store, { apps })).apps).toEqual([{ ...apps[0], generation: count }]);
  });
}

/** The simulator's store has no rows, and deletes everything in one call. */
export function boundedPruningContract(place) {
  test("a large job vanishes at once, and its rows a bounded part at a time", async () => {
    const { store, commit, prune, pruneAll } = await lead(await open(await place()));
    const count = 2 * PRUNE_ROWS + 1;
    const chunks = r.times(count, (n) => r.content(`chunk ${n}`));
    await commit({
      jobs: [r.endedJob(1, 5)],
      attempts: r.times(count, (id) => r.endedAttempt(id, 1, count + id, { stdout: { bytes: 1, inline: "eA==" } })),
      taskPages: r.times(count, (page) => r.page(1, page, "1s")),
      events: r.times(count, (n) => r.event(2 * count + n, 5, "job.started", { job: 1 })),
      jobReferences: [{ job: 1, contents: chunks }],
    });
    while (await store.job(1)) expect(await prune(10)).toMatchObject({ more: true });

    expect(await rowCounts(store)).toMatchObject({ attempts: count - PRUNE_ROWS, events: count - PRUNE_ROWS });
    expect(await loadPast(store, { jobs: [1], pagesOf: [1] })).toMatchObject({ jobs: [], taskPages: [] });
    expect(await Promise.all(r.times(3, (n) => store.attempt(1 + (n - 1) * PRUNE_ROWS)))).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
    expect(await store.endedAttempts(1, 0, 9)).toEqual([]);
    expect(await collect(store.eventsInParts({ limit: 9 }))).toEqual([]);
    expect(await store.usage(0, 9)).toEqual([]);
    expect(await historyOf(store)).toEqual([]);

    // Submitted again while the old job's copy is on its way out.
    await commit({ jobs: [r.job(2)], jobReferences: [{ job: 2, contents: chunks }] });
    await pruneAll(10);
    expect(await rowCounts(store)).toEqual({ singletons: 3, users: 1, jobs: 1, contents: count, job_contents: count });
  });
}
