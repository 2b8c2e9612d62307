import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { cutJumps } from "../../src/store/mend/cuts.ts";
import { mendRecord } from "../../src/store/mend/records.ts";
import { ownSandbox } from "../server/support.ts";
import { expectClearError } from "../support/stories.ts";

test("a directory without a cluster is refused, and none is made", async () => {
  const sandbox = ownSandbox();
  expectClearError(await sandbox.launch(["mend-time", "--data-dir", "none"]).done, 2, /none holds no cluster/);
  expect(existsSync(sandbox.path("none"))).toBe(false);
});

test.each([
  ["one jump, after a longer idle time", [0, 5000, 5010, 6020, 6030], 5100, [0, 5000, 5010, 5090, 5100]],
  ["a jump longer ago than its size", [0, 10, 120, 170, 220, 270], 200, [0, 10, 50, 100, 150, 200]],
  ["two jumps", [0, 10, 520, 530, 1030, 1040], 100, [0, 10, 11, 21, 90, 100]],
  ["a clock that was ahead from the start", [1000, 1010, 1050], 100, [50, 60, 100]],
])("the time that never passed is cut out: %s", (_, instantsMs, nowMs, expected) => {
  expect(instantsMs.map(cutJumps(Float64Array.from(instantsMs), nowMs))).toEqual(expected);
});

test("a workflow's timers keep their length, whether set before the jump or after", () => {
  const mend = { retime: cutJumps(Float64Array.of(10, 1020, 1030), 50), nowMs: 50, storedMs: 1030 };
  expect(mendRecord("steps", { sinceMs: 10, dueAtMs: 5010 }, mend)).toEqual({ sinceMs: 10, dueAtMs: 5010 });
  expect(mendRecord("steps", { sinceMs: 1020, dueAtMs: 6020 }, mend)).toEqual({ sinceMs: 40, dueAtMs: 5040 });
  const job = { kind: "workflow", definition: { startAtMs: null }, startedAtMs: 10, workflow: { deadlineAtMs: 5010 } };
  expect(mendRecord("jobs", job, mend)).toEqual(job);
});
