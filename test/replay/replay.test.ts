import { expect, test } from "vitest";
import type { QueueOrder } from "../../src/model/queue/spec.ts";
import { figuresOf, scheduleCsv } from "../../src/replay/figures.ts";
import { plot } from "../../src/replay/plot.ts";
import { replay } from "../../src/replay/replay.ts";
import { type Row, swf, traceOf } from "./traces.ts";

const starts = (order: QueueOrder, machine: number, ...rows: Row[]) =>
  replay(traceOf(swf(machine, rows)), order).map(({ startMs }) => startMs / 1000);

test("a later job passes only where its limit cannot delay the first that waits", () => {
  expect(starts("fifo", 4, [0, 100, 3, 100], [1, 10, 4, 10], [2, 5, 1, 99], [3, 5, 1, 97])).toEqual([0, 100, 110, 3]);
});

test("the scheduler plans by limits, and never sees a run time", () => {
  expect(starts("fifo", 4, [0, 10, 3, 1000], [1, 10, 4, 10], [2, 500, 1, 500])).toEqual([0, 502, 2]);
});

test("all that happens at one instant is known before that instant's pass", () => {
  expect(starts("fifo", 2, [0, 10, 1, 99], [0, 10, 1, 99], [1, 5, 2, 5], [10, 5, 1, 5])).toEqual([0, 0, 10, 15]);
});

test("each of the trace's users is a submitter of their own", () => {
  const rows: Row[] = [1, 1, 1, 2].map((user, n) => [n, 100 + n, 1, 200, user]);
  expect(starts("fifo", 2, ...rows)).toEqual([0, 1, 100, 102]);
  expect(starts("fair", 2, ...rows)).toEqual([0, 1, 102, 100]);
});

test("the node is not lost in a year of silence", () => {
  expect(starts("fair", 1, [0, 32e6, 1, -1], [1, 1, 1, -1])).toEqual([0, 32e6]);
});

test("the figures, the schedule and the plot describe the same runs", () => {
  const rows: Row[] = [
    [100, 60, 2, 60],
    [120, 4, 1, 10],
    [130, 0, 1, 10],
  ];
  const trace = traceOf(swf(2, rows));
  const runs = replay(trace, "fifo");
  expect(figuresOf(trace, runs)).toEqual({
    jobs: 2,
    dropped: 1,
    meanWaitSeconds: 20,
    maxWaitSeconds: 40,
    meanBoundedSlowdown: (1 + 4.4) / 2,
    utilisation: 124 / 128,
  });
  expect(scheduleCsv(runs)).toBe("job,submit,start,end,cpus\n1,100,100,160,2\n2,120,160,164,1\n");
  const svg = plot(runs, 2, "a<b", "");
  expect(svg).toContain(">a&#60;b<");
  expect(svg).toContain("Mean wait (seconds)");
  expect(svg).not.toMatch(/NaN|Infinity/);
});
