import { describe, expect, test } from "vitest";
import { jobView } from "../../src/model/wire/record-views.ts";
import { auditInMemory, historyOf } from "../audit/recording.ts";
import { scenario } from "./scenario.ts";
import { call, run, story } from "./workflow-story.ts";

const missingOf = (c, job) => c.attempts(job).flatMap(({ missing = [] }) => missing.map(({ state }) => state));
const uploadOrders = (c) => c.orders.filter(({ type }) => type === "upload").length;
const expectAudit = async (c) => expect((await auditInMemory(historyOf(c))).violations).toEqual([]);

describe("an attempt whose results are on their way", () => {
  test("gives back its capacity at once, and succeeds only once they are stored", async () => {
    const c = scenario().join("n1");
    const [first, second] = [c.submit("a"), c.submit("a")];
    const dependant = c.submit("a", { after: [first], cpus: 0.1 });
    c.exitWithFile(first).upload(first, "uploading", { cause: "the disk is full" }).restart();
    expect([c.state(first), c.state(second), c.why(dependant).code]).toEqual(["running", "running", "dependency"]);
    expect(c.why(first)).toMatchObject({
      code: "uploading",
      reason: "the results of 1 task wait on n1: the disk is full",
    });
    c.wait("1h").upload(first);
    expect([c.state(first), c.kept.size, c.why(dependant).code]).toEqual(["succeeded", 0, "resources"]);
    const [{ placedAtMs, endedAtMs }] = c.attempts(first);
    expect(endedAtMs - placedAtMs).toBe(0);
    await expectAudit(c);
  });

  test("ends at once when it is cancelled, and its results still arrive", async () => {
    const c = scenario().join("n1");
    const job = c.submit("a");
    c.exitWithFile(job).cancel(job);
    expect([c.state(job), missingOf(c, job), c.kept.size]).toEqual(["cancelled", ["uploading"], 1]);
    c.restart().upload(job);
    expect([Object.keys(c.attempts(job)[0].files), c.kept.size]).toEqual([["out"], 0]);
    await expectAudit(c);
  });

  test("keeps its node from counting as drained, or being removed", () => {
    const c = scenario().join("n1");
    const job = c.submit("a");
    c.exitWithFile(job).do("admin", { type: "drainNode", node: "n1", force: true });
    expect([c.node("n1").state, c.try("admin", { type: "removeNode", node: "n1" }).ok]).toEqual(["draining", false]);
    expect([c.upload(job).node("n1").state, c.state(job)]).toEqual(["drained", "succeeded"]);
  });

  test("is not run again when its node is lost, and the node delivers when it returns", async () => {
    const c = scenario().join("n1");
    const job = c.submit("a", { retries: 3 });
    c.exitWithFile(job).join("n2").cut("n1").wait("1m");
    expect([c.state(job), c.job(job).reason, missingOf(c, job)]).toEqual(["failed", "incomplete", ["unreachable"]]);
    c.restart().hello("n1").upload(job);
    expect([c.attempts(job).length, missingOf(c, job)]).toEqual([1, []]);
    await expectAudit(c);
  });

  test("loses them when its node no longer knows it, or has less of a stream than it said", () => {
    const c = scenario().join("n1", { cpus: 2 });
    const [forgotten, cut] = [c.submit("a"), c.submit("a")];
    c.exit(cut, 0, undefined, { missing: [{ part: "stdout", state: "uploading", bytes: 50_000 }] });
    c.upload(cut, "stored", { part: "stdout", name: undefined });
    c.exitWithFile(forgotten).hello("n1", { exited: [] });
    for (const job of [forgotten, cut]) expect([c.state(job), missingOf(c, job)]).toEqual(["failed", ["lost"]]);
  });
});

describe("a result that cannot be kept", () => {
  test("fails its task without a retry, and is asked for again when someone wants it", async () => {
    const c = scenario().join("n1");
    const job = c.submit("a", { retries: 3 });
    c.exitWithFile(job).upload(job, "left", { cause: "it cannot be read" }).restart();
    expect(c.attempts(job)).toMatchObject([{ state: "failed", reason: "incomplete", exitCode: 0 }]);
    expect([c.state(job), c.kept.size, uploadOrders(c)]).toEqual(["failed", 1, 1]);
    c.submit("b");
    expect(c.try("b", { type: "collect", job, task: null, discard: true }).ok).toBe(false);
    c.do("a", { type: "collect", job, task: null, discard: false });
    expect([uploadOrders(c), c.upload(job).kept.size]).toEqual([2, 0]);
    await expectAudit(c);
  });

  test("stays on its node until its job is pruned", () => {
    const c = scenario().join("n1");
    const job = c.submit("a");
    c.exitWithFile(job).upload(job, "left").wait("20d");
    expect(c.kept.size).toBe(1);
    expect(c.observe({ type: "pruned", attempts: [c.attempts(job)[0].id] }).kept.size).toBe(0);
  });

  test("is no vote of a verified task", () => {
    const c = scenario().join("n1").join("n2").join("n3");
    const job = c.submit("a", { verify: 2 });
    const gap = { part: "stdout", state: "dropped", at: 0, bytes: 9, cause: "a full disk" };
    c.exit(job, 0, undefined, { missing: [gap] });
    expect([c.state(job), c.job(job).reason]).toEqual(["failed", "incomplete"]);
  });

  test("ends its step without a retry", () => {
    const templates = { work: run("true", { retry: { on: ["Failed", "Error"], limit: "3" } }) };
    const w = story({ stages: [[call("a")], [call("b")]] }, templates);
    const [process] = w.c.running();
    w.c.exitWithFile(process);
    expect([w.running(), w.job.uploading, w.c.why(w.id).code]).toEqual([[], 1, "uploading"]);
    w.c.upload(process, "left");
    expect([w.running(), w.job.state]).toEqual([[], "failed"]);
    expect(w.job.reason).toMatch(/its results could not be kept whole$/);
    expect(jobView(w.job).workflow.incomplete).toBe(true);

    w.c.do("admin", { type: "retry", job: w.id, tasks: null });
    expect(jobView(w.job).workflow.incomplete).toBe(false);
    w.c.exit(w.c.running()[0], 1);
    for (let tries = 0; tries < 3; tries++) w.c.wait("1m").exit(w.c.running()[0], 1);
    expect([w.job.state, jobView(w.job).workflow.incomplete]).toEqual(["failed", false]);
  });

  test("does not stop the other ranks of its gang", async () => {
    const c = scenario().join("n1").join("n2");
    const job = c.submit("a", { nodes: 2, retries: 1 });
    const [first, second] = c.running();
    c.exitWithFile(first).upload(first, "left");
    expect(c.running({ stopped: false })).toHaveLength(1);
    expect([c.exit(second).state(job), c.job(job).reason, c.attempts(job).length]).toEqual(["failed", "incomplete", 2]);
    await expectAudit(c);
  });
});

test("a master's end stops its gang before its results are stored", async () => {
  const c = scenario().join("n1").join("n2");
  const job = c.submit("a", { nodes: 2, stopWhen: "master-done" });
  const [master] = c.running({ index: 0 });
  c.exitWithFile(master).obey();
  expect([c.running(), c.job(job).endedAtMs]).toEqual([[], null]);
  expect(c.restart().upload(master).state(job)).toBe("succeeded");
  await expectAudit(c);
});

test("a lost node that returns with a finished result hands it over", () => {
  const c = scenario().join("n1");
  const job = c.submit("a", { atMostOnce: true });
  const [{ attempt }] = c.running();
  c.cut("n1").wait("1m").processes.clear();
  const missing = [{ part: "file", name: "out", state: "uploading" }];
  const exit = { attempt, ending: "exited", exitCode: 0, stdout: { bytes: 2, inline: "b2s=" }, stderr: null, missing };
  c.restart()
    .hello("n1", { exited: [exit] })
    .upload(job);
  expect(c.attempts(job)).toMatchObject([{ state: "lost", stdout: { inline: "b2s=" }, files: { out: {} } }]);
  expect(c.attempts(job)[0].message).toMatch(/it had ended by itself, with exit code 0$/);
});

test("the audit objects to a success whose results are missing", async () => {
  const c = scenario().join("n1");
  const history = historyOf(c.exit(c.submit("a")));
  history.attempts[0].missing = [{ part: "stdout", state: "lost" }];
  expect((await auditInMemory(history)).violations).toMatchObject([{ promise: "P10" }]);
});
