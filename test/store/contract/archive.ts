import { expect, test } from "vitest";
import { sha256 } from "../../../src/platform/hash.ts";
import { collect, ids, lead, open, seqs } from "../harness.ts";
import * as r from "../records.ts";

const HOUR_MS = 3_600_000;

export function archiveContract(place) {
  test("listings filter, and come newest first", async () => {
    const { store, commit } = await lead(await open(await place()));
    await commit({
      jobs: [
        r.endedJob(1, 5, { name: "x", queue: "root.a" }),
        r.job(2, { name: "x", queue: "root.a.b", user: "bob" }),
        r.job(3, { queue: "root.ab", state: "running", app: { id: "p", generation: 1 } }),
        r.endedJob(4, 5, { state: "failed" }),
      ],
      apps: [r.app("p", 1, 10, 20), r.app("p", 2, 30), r.app("q", 1, 25)],
      reservations: [r.reservation(1, 9), r.reservation(2), r.reservation(3, 7)],
      events: r.times(5, (seq) => r.event(seq, 1, "job.started", { job: seq % 2 })),
    });
    const table = [
      [{}, [4, 3, 2, 1]],
      [{ limit: 2, before: 4 }, [3, 2]],
      [{ user: "ann", name: "x" }, [1]],
      [{ queue: "root.a" }, [2, 1]],
      [{ queue: "root._" }, []],
      [{ app: "p" }, [3]],
      [{ live: true }, [3, 2]],
      [{ states: ["running"] }, [3]],
      [{ states: ["running", "failed"] }, [4, 3]],
    ];
    for (const [filter, expected] of table) expect(ids(await store.jobs({ limit: 9, ...filter }))).toEqual(expected);
    expect(await store.job(2)).toMatchObject({ user: "bob" });
    expect(await store.job(2 ** 50)).toBeUndefined();

    expect((await store.apps({ live: false, limit: 9 })).map((app) => app.createdAtMs)).toEqual([30, 25, 10]);
    expect((await store.apps({ live: true, limit: 9 })).map((app) => app.createdAtMs)).toEqual([30, 25]);
    expect(ids(await store.endedReservations(9))).toEqual([1, 3]);
    expect(seqs(await collect(store.eventsInParts({ limit: 2 })))).toEqual([4, 5]);
    expect(seqs(await collect(store.eventsInParts({ after: 0, limit: 2 })))).toEqual([1, 2]);
    expect(seqs(await collect(store.eventsInParts({ after: 1, job: 1, limit: 9 })))).toEqual([3, 5]);
  });

  test("tasks come from the pages, with their attempts and output", async () => {
    const { store, commit } = await lead(await open(await place()));
    const blob = sha256("long");
    const output = { stdout: { bytes: 2, inline: "aGk=" }, stderr: { bytes: 99_999, blob } };
    const attempts = [
      r.endedAttempt(1, 1, 9, { position: 1, state: "failed", ...output }),
      r.endedAttempt(2, 1, 7, { position: 0 }),
      r.attempt(3, 1, { position: 1 }),
    ];
    const job = r.job(1, { taskCount: 300_000 });
    await commit({ jobs: [job], attempts, taskPages: [r.page(1, 0, "1s1r1022p"), r.page(1, 200, "1p1f1022p")] });
    const brief = async (query) =>
      (await store.tasks(1, { from: 0, limit: 3, ...query })).tasks.map((task) => `${task.position} ${task.state}`);

    expect(await store.tasks(1, { from: 1, limit: 1 })).toEqual({
      job,
      tasks: [{ position: 1, state: "running", attempts: [attempts[0], attempts[2]] }],
    });
    expect(await brief({ from: 1023, limit: 2 })).toEqual(["1023 pending", "1024 pending"]);
    expect(await brief({ from: 299_999 })).toEqual(["299999 pending"]);
    expect(await brief({ states: ["failed", "succeeded"] })).toEqual(["0 succeeded", "204801 failed"]);
    expect(await store.tasks(2, { from: 0, limit: 1 })).toBeUndefined();
    expect(await store.attempt(1)).toEqual(attempts[0]);
    expect(await store.endedAttempts(1, 0, 9)).toEqual([attempts[1], attempts[0]]);
    expect(ids(await store.endedAttempts(1, 7, 9))).toEqual([1]);
    expect(ids(await store.liveAttempts(1, 9))).toEqual([3]);
    expect(await store.unreferencedBlobs([blob, sha256("other")])).toEqual([sha256("other")]);

    await commit({ jobs: [{ ...job, cancelled: true }] });
    expect(await brief({})).toEqual(["0 succeeded", "1 running", "2 cancelled"]);
    expect(await brief({ states: ["pending"] })).toEqual([]);
    const many = await Promise.all(r.times(30, () => brief({ limit: 1 })));
    expect(many).toEqual(r.times(30, () => ["0 succeeded"]));
  });

  test("usage counts the part of each attempt that lies in the period", async () => {
    const { store, commit } = await lead(await open(await place()));
    const span = (from, to) => ({ placedAtMs: from * HOUR_MS, endedAtMs: to * HOUR_MS });
    await commit({
      attempts: [
        r.endedAttempt(1, 1, 1, { ...span(0, 2), resources: { milliCpus: 2000, memory: 2 ** 50, gpus: 3 } }),
        r.endedAttempt(2, 1, 2, span(0, 1)),
        r.endedAttempt(3, 1, 3, span(4, 5)),
        r.attempt(4, 1, { placedAtMs: 2 * HOUR_MS, user: "bob" }),
        r.endedAttempt(900_000, 1, 4, span(3, 9)),
      ],
    });
    expect(await store.usage(HOUR_MS, 4 * HOUR_MS)).toEqual([
      { user: "ann", queue: "root.default", attempts: 2, cpuHours: 3, memoryGibHours: 2 ** 20, gpuHours: 3 },
      { user: "bob", queue: "root.default", attempts: 1, cpuHours: 2, memoryGibHours: 0, gpuHours: 0 },
    ]);
    expect(await store.usage(Date.now() + HOUR_MS, Date.now() + 2 * HOUR_MS)).toEqual([]);
  });
}
