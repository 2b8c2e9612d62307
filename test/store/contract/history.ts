import { expect, test } from "vitest";
import { collect, historyOf, isSql, jobsAmong, lead, open, seqs } from "../harness.ts";
import * as r from "../records.ts";

export function historyContract(place) {
  test("the history merges events, placements and ends in order", async () => {
    const { store, commit } = await lead(await open(await place()));
    // Attempts end in the opposite order, long after they were placed.
    await commit({
      events: r.times(2500, (n) => r.event(2 * n, 1, "server.leading")),
      attempts: r.times(2500, (n) => r.endedAttempt(n, 1, 7501 - n, { placedSeq: 2 * n - 1 })),
    });
    const entries = await historyOf(store);
    expect(seqs(entries)).toEqual(r.times(7500, (seq) => seq));
    expect([entries[0], entries[1], entries[7499]]).toMatchObject([
      { kind: "placed", attempt: { id: 1 } },
      { kind: "event", event: { seq: 2 } },
      { kind: "ended", attempt: { id: 1 } },
    ]);
  });

  test("an open history holds up no commit, sees none, and others wait for their turn", async () => {
    const { store, commit } = await lead(await open(await place()));
    await commit({ jobs: [r.job(1)], events: [r.event(1, 1, "job.started", { job: 1 })] });
    await store.history(async (history) => {
      await commit({ jobs: [r.endedJob(1, 2), r.job(2)], events: [r.event(2, 2, "job.ended", { job: 1 })] });
      expect(await jobsAmong(store, [2])).toEqual([2]);
      if (isSql(store)) expect(await store.job(2)).toEqual(r.job(2));
      expect(history).toMatchObject({ prunedTo: null, counters: r.COUNTERS });
      expect(seqs(await collect(history.entries()))).toEqual([1]);
      expect(await history.jobs([1, 2])).toEqual([r.job(1)]);
      expect(await history.liveJobIds()).toEqual([1]);
    });
    const counts = await Promise.all(Array.from({ length: 8 }, async () => (await historyOf(store)).length));
    expect(counts).toEqual(Array(8).fill(2));
    expect(await historyOf(store)).toHaveLength(2);
  });

  test("the history has attempts without their output", async () => {
    const { store, commit } = await lead(await open(await place()));
    await commit({ attempts: [r.endedAttempt(1, 1, 2, { stdout: { bytes: 2, inline: "aGk=" } })] });
    expect((await historyOf(store)).map(({ attempt }) => attempt)).toEqual(r.times(2, () => r.endedAttempt(1, 1, 2)));
  });
}
