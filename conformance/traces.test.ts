import { describe, expect, test } from "vitest";
import { ORDERS, type QueueOrder } from "../src/model/queue/spec.ts";
import { figuresOf } from "../src/replay/figures.ts";
import { replay } from "../src/replay/replay.ts";
import { readTrace } from "../src/replay/swf.ts";
import { readShared } from "./shared.ts";

/** EASY backfilling on the KTH trace, by an independent simulator. */
const EASY = { meanBoundedSlowdown: 92.7, maxWaitSeconds: 262_194 };

/** Replays a trace, and checks from the runs alone that the machine could have done them. */
function replayed(name: string, order: QueueOrder) {
  const trace = readTrace(readShared(`traces/${name}`), name);
  const runs = replay(trace, order);
  expect(new Set(runs.map(({ job }) => job)).size).toBe(trace.jobs.length);
  expect(runs.filter(({ job, startMs, endMs }) => startMs < job.submitMs || endMs - startMs !== job.runMs)).toEqual([]);
  const changes = runs
    .flatMap(({ job, startMs, endMs }) => [
      { atMs: startMs, cpus: job.cpus },
      { atMs: endMs, cpus: -job.cpus },
    ])
    .sort((a, b) => a.atMs - b.atMs || a.cpus - b.cpus);
  let used = 0;
  let peak = 0;
  for (const { cpus } of changes) {
    used += cpus;
    peak = Math.max(peak, used);
  }
  expect(peak).toBe(trace.cpus);
  return figuresOf(trace, runs);
}

describe("KTH", () => {
  const kth = (order: QueueOrder) => replayed("KTH-SP2-1996-2.1-cln.swf.gz", order);

  test("fifo is within 3% of EASY", () => {
    const { jobs, meanBoundedSlowdown } = kth("fifo");
    expect(jobs).toBe(28_467);
    expect(Math.abs(meanBoundedSlowdown / EASY.meanBoundedSlowdown - 1)).toBeLessThanOrEqual(0.03);
  });

  test("fair has a slowdown of 80 at most", () => {
    expect(kth("fair").meanBoundedSlowdown).toBeLessThanOrEqual(80);
  });

  test("efficient has a slowdown of 45 at most, and no wait beyond 1.5 times EASY's longest", () => {
    const { meanBoundedSlowdown, maxWaitSeconds } = kth("efficient");
    expect(meanBoundedSlowdown).toBeLessThanOrEqual(45);
    expect(maxWaitSeconds).toBeLessThanOrEqual(1.5 * EASY.maxWaitSeconds);
  });
});

test.each(ORDERS)("NASA's trace, which has no time limits, runs whole under %s", (order) => {
  const { jobs, dropped } = replayed("NASA-iPSC-1993-3.1-cln.swf.gz", order);
  expect({ jobs, dropped }).toEqual({ jobs: 18066, dropped: 173 });
});
