import { expect, test } from "vitest";
import { UseChart } from "../../../src/server/web/use-over-time.ts";
import { ids, lead, open } from "../harness.ts";
import * as r from "../records.ts";

const NOON_MS = Date.parse("2027-01-05T12:00:00Z");

export function chartsContract(place) {
  test("a node's past is what overlaps the period, the last to end first", async () => {
    const { store, commit } = await lead(await open(await place()));
    const ran = (id, placedAtMs, endedAtMs, node = "n1") => r.endedAttempt(id, 1, id, { placedAtMs, endedAtMs, node });
    await commit({
      jobs: [r.job(1, { name: r.AWKWARD })],
      attempts: [
        ran(1, 0, 9),
        ran(2, 0, 15),
        ran(3, 12, 18),
        ran(4, 12, 18, "n2"),
        ran(5, 0, 99),
        ran(6, 20, 99),
        r.attempt(7, 1),
      ],
    });
    expect(ids(await store.endedOnNode("n1", 10, 20, 10))).toEqual([5, 3, 2]);
    expect(ids(await store.endedOnNode("n1", 10, 20, 2))).toEqual([5, 3]);
    expect(await store.jobNames([1, 2])).toEqual(new Map([[1, r.AWKWARD]]));
  });

  test("use over time counts each attempt once, whether it has ended or not", async () => {
    const { store, commit } = await lead(await open(await place()));
    const at = (seconds) => NOON_MS + seconds * 1000;
    const resources = { milliCpus: 3000, memory: 2 ** 40, gpus: 1 };
    const ran = (id, from, to) => r.endedAttempt(id, 1, id, { placedAtMs: at(from), endedAtMs: at(to), resources });
    const chart = new UseChart(store, "hour");
    const read = async (seq, attempts) => (await chart.read(async () => ({ seq, nowMs: at(100), attempts }))).slice(-5);

    await commit({
      jobs: [r.job(1)],
      attempts: [ran(1, -9000, -8000), ran(2, -7000, 10), ran(3, 35, 45), ran(4, 50, 100)],
    });
    const whileRunning = await read(3, [{ placedAtMs: at(50), resources }]);
    expect(whileRunning.map(({ cpus }) => cpus)).toEqual([3, 1, 2, 3, 3]);
    expect(whileRunning[0]).toEqual({ at: new Date(at(-30)).toISOString(), cpus: 3, memory: 2 ** 40, gpus: 1 });
    expect(await read(4, [])).toEqual(whileRunning);
    expect(await read(4, [])).toEqual(whileRunning);
  });

  test("tasks are counted in cells across pages, stored or not", async () => {
    const { store, commit } = await lead(await open(await place()));
    const job = r.job(1, { taskCount: 3000 });
    await commit({ jobs: [job], taskPages: [r.page(1, 0, "1020s4f"), r.page(1, 1, "2r1022p")] });
    const counts = {
      pending: [0, 14, 10],
      running: [0, 2, 0],
      succeeded: [20, 0, 0],
      failed: [0, 4, 0],
      cancelled: [0, 0, 0],
    };
    expect(await store.countTasks(job, 1000, 50, 20)).toEqual(counts);
    expect(await store.countTasks({ ...job, cancelled: true }, 0, 3000, 1500)).toMatchObject({
      pending: [0, 0],
      cancelled: [474, 1500],
    });
  });

  test("a search takes its text as it is", async () => {
    const { store, commit } = await lead(await open(await place()));
    await commit({
      jobs: [r.job(1, { name: "Train_1" }), r.job(2, { name: "trains!" }), r.job(3, { name: "50%", user: "bob" })],
    });
    const table = { TRAIN: [2, 1], n_: [1], "%": [3], "!": [2], bo: [3], "'": [] };
    for (const [search, found] of Object.entries(table))
      expect(ids(await store.jobs({ search, limit: 9 })), search).toEqual(found);
  });
}
