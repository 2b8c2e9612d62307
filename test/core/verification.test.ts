import { expect, test } from "vitest";
import { scenario } from "./scenario.ts";

const cluster = (...names) => names.reduce((c, name) => c.join(name), scenario());
const answer = (c, node, text, exitCode = 0) =>
  c.exit(c.running({ node }), exitCode, undefined, { stdout: { bytes: text.length, inline: btoa(text) } });
const nodesOf = (c) =>
  c
    .running()
    .map(({ node }) => node)
    .sort();

test("two equal results settle a task, from different nodes however large one is", () => {
  const c = scenario().join("n1", { cpus: 8 });
  const { job, warnings } = c.trySubmit("a", { verify: 2 }).value;
  expect(warnings[0]).toMatch(/needs 2 different nodes, and 1 would take it/);
  expect(nodesOf(c)).toEqual(["n1"]);
  answer(c, "n1", "4").restart();
  expect([c.running(), c.why(job.id).code]).toEqual([[], "copies"]);
  answer(c.join("n2"), "n2", "4");
  expect(c.state(job.id)).toBe("succeeded");
});

test("a third node settles a difference, and the one outvoted goes on probation", () => {
  const c = cluster("n1", "n2");
  const job = c.submit("a", { verify: 2 });
  answer(answer(answer(c.join("n3"), "n1", "4"), "n2", "5"), "n3", "4");
  expect(c.state(job)).toBe("succeeded");
  expect(c.restart().node("n2").standing).toEqual({ agreed: 0, outvoted: 1, probation: 10 });
  expect(c.node("n1").standing.agreed).toBe(1);
});

test.each([3, 4])("three different results fail the task with %i nodes, and name them", (count) => {
  const c = cluster("n1", "n2");
  const job = c.submit("a", { verify: 2 });
  answer(answer(c.join("n3"), "n1", "4"), "n2", "5");
  answer(count === 4 ? c.join("n4") : c, "n3", "6");
  expect(c.job(job)).toMatchObject({
    state: "failed",
    reason: expect.stringMatching(/^no 2 nodes agree on task \d, which ran on n1, n2 and n3$/),
  });
});

test("an exit code is part of the result, and an agreed failure is the task's", () => {
  const c = cluster("n1", "n2");
  const job = c.submit("a", { verify: 2, retries: 1 });
  for (let round = 0; round < 2; round++) answer(answer(c, "n1", "", 3), "n2", "", 3);
  expect(c.job(job)).toMatchObject({ state: "failed", reason: "exit" });
  expect(c.attempts(job)).toHaveLength(4);
});

test("a copy that times out fails the task only once its fellow has gone", () => {
  const c = cluster("n1", "n2");
  const job = c.submit("a", { verify: 2 });
  c.exit(c.running({ node: "n1" }), 143, "timeout").restart();
  expect(c.state(job)).toBe("stopping");
  expect(c.obey().job(job)).toMatchObject({ state: "failed", reason: "timeout" });
  c.do("a", { type: "retry", job, tasks: null });
  expect(answer(answer(c, "n1", "4"), "n2", "4").state(job)).toBe("succeeded");
});

test("copies take their turn in the fair order", () => {
  const c = cluster("n1", "n2");
  c.submit("admin", { array: 2 });
  const verified = c.submit("admin", { verify: 2 });
  const plain = c.submit("client");
  expect(answer(c, "n1", "").running({ node: "n1" })[0].job).toBe(plain);
  expect(answer(c, "n2", "").running({ node: "n2" })[0].job).toBe(verified);
});

test("a copy that no free node may take holds up nothing else", () => {
  const c = scenario().join("n1", { cpus: 2 });
  c.submit("a", { verify: 2 });
  const next = c.submit("a");
  expect(c.state(next)).toBe("running");
});

test("spot checks cover exactly their share", () => {
  const c = cluster("n1", "n2");
  const job = c.submit("a", { array: 30, verify: 2, verifyShare: 0.1 });
  while (c.running().length > 0) c.exit(job);
  expect([c.state(job), c.attempts(job).length]).toEqual(["succeeded", 33]);
});

test("what an outvoted node did unchecked is run again before a dependant starts", () => {
  const c = cluster("liar");
  const job = c.submit("a", { array: 6, verify: 2, verifyShare: 0.1 });
  const next = c.submit("a", { after: [job] });
  while (c.running().length > 0) answer(c, "liar", "wrong");
  expect(c.job(job).counts).toMatchObject({ succeeded: 5, pending: 1 });
  c.restart().join("n1").join("n2");
  answer(answer(c, "n1", "right"), "n2", "right");
  expect(c.events.find(({ type }) => type === "job.outvoted")).toMatchObject({ node: "liar", reopened: 5 });
  expect([nodesOf(c), c.state(next)]).toEqual([["n1", "n2"], "pending"]);
  while (c.state(job) !== "succeeded") answer(c, c.running({ job })[0].node, "right");
  const byLiar = new Set(c.attempts(job).flatMap(({ id, node }) => (node === "liar" ? id : [])));
  expect(c.past.quorums.filter(({ accepted }) => byLiar.has(accepted))).toEqual([]);
  expect(c.state(next)).toBe("running");
});

test("a cancel ends tasks that have votes but no copy", () => {
  const c = cluster("n1");
  const job = c.submit("a", { array: 2, verify: 2 });
  answer(c, "n1", "4").cancel(job, [[1, 2, 1]]);
  expect(c.obey().job(job)).toMatchObject({ state: "cancelled", counts: { cancelled: 2 } });
});
