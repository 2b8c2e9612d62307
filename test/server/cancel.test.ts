import { expect, test } from "vitest";
import { TaskTable } from "../../src/core/state/live/task-table.ts";
import { LIMITS } from "../../src/model/base/limits.ts";
import { parseRanges } from "../../src/model/base/ranges.ts";
import { decodePage, encodePage } from "../../src/model/base/task-pages.ts";
import { unwrap } from "../../src/server/http/errors.ts";
import { cancelInParts } from "../../src/server/routes/cancel.ts";
import { scenario } from "../core/scenario.ts";
import { call, story } from "../core/workflow-story.ts";
import { caller, ownCluster } from "./support.ts";

/** Each part is a batch of its own, and stopped tasks are gone before the next. */
function cancel(c, ids, tasks = null, sizes = []) {
  const send = async (request) => {
    const before = c.events.length;
    const result = c.try("a", request);
    sizes.push(c.events.length - before);
    c.obey();
    return unwrap(result);
  };
  return cancelInParts(send, ids, tasks && parseRanges(tasks));
}

const starts = (c) => c.orders.filter(({ type }) => type === "start").length;

test("many jobs are cancelled in small parts, none of which lets those of a later one start", async () => {
  const c = scenario();
  const early = Array.from({ length: 100 }, () => c.submit("a"));
  const urgent = Array.from({ length: 40 }, () => c.submit("a", { priority: 5 }));
  const followers = urgent.map((id) => c.submit("a", { afterAny: [id], priority: 9 }));
  c.join("n1", { cpus: 40 });
  const [ids, sizes] = [[...urgent, ...early, ...followers, early[0]], []];
  const { jobs } = await cancel(c, ids, null, sizes);
  expect(jobs.map(({ id }) => id)).toEqual(ids);
  expect(new Set(jobs.map(({ state }) => state))).toEqual(new Set(["cancelled", "stopping"]));
  expect(ids.filter((id) => c.state(id) !== "cancelled")).toEqual([]);
  expect([starts(c), Math.max(...sizes)]).toEqual([40, 64]);
});

test("arrays that run do not take each other's room", async () => {
  const c = scenario();
  const ids = Array.from({ length: 40 }, () => c.submit("a", { array: 10, maxParallel: 1 }));
  c.join("n1", { cpus: 40 });
  for (const job of ids) c.do("a", { type: "change", job, terms: { maxParallel: 10 } });
  await cancel(c, ids);
  expect(starts(c)).toBe(40);
});

test("a workflow that is named along with its runs is cancelled, and does not fail", async () => {
  const w = story({ stages: [[call("a", { loop: { count: "64" } })]] }, {}, {}, { c: scenario() });
  await cancel(w.c, [...w.c.tables.jobs.keys()]);
  expect(w.job).toMatchObject({ state: "cancelled", counts: { cancelled: 64 } });
});

test("what would pass a limit is refused before any part is made", async () => {
  const c = scenario();
  const ids = Array.from({ length: 64 }, () => c.submit("a", { array: 200_000 }));
  await expect(cancel(c, ids, "1-200000:1024")).rejects.toThrow("too many tasks or ranges");
  c.cluster.state.jobs.byUser.get("a").bytes = LIMITS.liveJobBytesPerUser - 150_000;
  await expect(cancel(c, ids.slice(0, 4), "1-100000:2")).rejects.toThrow("the most allowed");
  expect(c.events.filter(({ type }) => type === "job.cancelled")).toEqual([]);
});

test("one unknown id, or one job without such a task, refuses them all", async () => {
  const c = scenario();
  const ids = Array.from({ length: 100 }, () => c.submit("a", { array: 5 }));
  await expect(cancel(c, [...ids, 999])).rejects.toThrow("there is no job 999");
  await expect(cancel(c, [...ids, c.submit("a", { array: 1 })], "2-5")).rejects.toThrow("has no task 2-5");
  expect(c.events.filter(({ type }) => type === "job.cancelled")).toEqual([]);
});

test.each([
  ["1-1000000", "1-1000000:2", 500_000, 8],
  ["1-1000000", "3-1000000:300000", 4, 4],
  ["5-3000000:3,4000000-4000009", "1-4000001:2", 500_001, 8],
  ["1-1000000", "1-200", 200, 1],
])("of the tasks %s, %s are cancelled in parts", async (array, tasks, cancelled, parts) => {
  const [c, whole] = [scenario(), scenario()];
  const [id] = [c, whole].map((each) => each.join("n1", { cpus: 2 }).submit("a", { array }));
  // Naming it often has even a few tasks planned.
  await cancel(c, Array(40).fill(id), tasks);
  whole.do("a", { type: "cancel", jobs: [id], tasks: parseRanges(tasks) });
  whole.obey();
  expect(c.job(id).counts.cancelled).toBe(cancelled);
  expect(c.past.taskPages.sort((a, b) => a.page - b.page)).toEqual(whole.past.taskPages);
  expect(c.events.filter(({ type }) => type === "job.cancelled")).toHaveLength(parts);
  expect(starts(c)).toBe(starts(whole));
});

test("a page that repeats is stored as one period, and any page comes back as it was", () => {
  const page = (length, codeAt) => Uint8Array.from({ length }, (_, at) => codeAt(at));
  expect(encodePage(page(1024, (at) => (at % 3 === 1 ? 4 : 0)))).toBe("1p1c1p*");
  for (const length of [1, 2, 7, 9, 100, 1024]) {
    for (let period = 1; period < 80; period++) {
      for (const flaw of [-1, 0, length >> 1, length - 1]) {
        const codes = page(length, (at) => (at === flaw ? 3 : at % period === 0 ? 4 : 0));
        expect(decodePage(encodePage(codes), length).join("")).toBe(codes.join(""));
      }
    }
  }
});

test("a table that grows is stored so that its new task is pending", () => {
  const table = new TaskTable(8);
  table.replace([[0, 6, 2]], ["pending"], "running");
  const stored = table.takeChangedPages(1);
  table.grow();
  expect(new TaskTable(9, [...stored, ...table.takeChangedPages(1)].slice(-1)).counts).toEqual(table.counts);
});

test("a repeat of a large cancel gets the first answer, and does not cancel a workflow twice", async () => {
  const c = await ownCluster();
  const run = { command: ["true"] };
  const workflow = { entry: { template: "main" }, onExit: { template: "main" }, templates: { main: { run } } };
  const specs = [{ workflow }, ...Array(70).fill(run)];
  const ids = await Promise.all(specs.map(async (spec) => (await c.admin.submit(spec)).job.id));
  const send = (jobs) =>
    caller(c.server.url, c.adminToken)("POST /v1/jobs/cancel", { jobs }, { "idempotency-key": "k" });
  const first = await send(ids);
  expect(first.body.jobs.map(({ state }) => state)).toEqual(["stopping", ...Array(70).fill("cancelled")]);
  expect((await send(ids)).body).toEqual(first.body);
  expect((await c.admin.job(ids[0])).state).toBe("stopping");
  expect((await send(ids.slice(1))).message).toContain("has been used for a different request");
  expect((await c.admin.audit()).violations).toEqual([]);
});
