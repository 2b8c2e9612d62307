import { expect, test } from "vitest";
import { scenario } from "./scenario.ts";

const states = (c, job) => c.attempts(job).map(({ node, state }) => `${node} ${state}`);

test("a silent node is lost, its task runs elsewhere, and it gets no work until the stale one has gone", () => {
  const c = scenario().join("n1");
  const job = c.submit("a");
  const waiting = c.submit("a");
  c.cut("n1").wait("29s");
  expect(c.node("n1").state).toBe("disconnected");
  c.wait("1s").join("n2");
  expect(states(c, job)).toEqual(["n1 lost", "n2 starting"]);
  expect([c.hello("n1").node("n1").state, c.state(waiting)]).toEqual(["recovering", "pending"]);
  expect([c.obey().node("n1").state, c.state(waiting)]).toEqual(["ready", "running"]);
});

test.each([
  [{}, 4],
  [{ atMostOnce: true }, 1],
])("a task (%o) that keeps losing its node fails after %i attempts", (spec, attempts) => {
  const c = scenario();
  const job = c.submit("a", spec);
  for (let n = 0; n < 5; n++) c.join(`n${n}`).cut(`n${n}`).wait("30s");
  expect([c.job(job).state, c.job(job).reason, c.attempts(job).length]).toEqual(["failed", "lost", attempts]);
});

test("silence is counted afresh after a restart, and after the server was away", () => {
  const c = scenario().join("n1").cut("n1").wait("29s").restart().wait("29s").skip("1h");
  c.cluster.handle({ type: "resumed" });
  expect(c.wait("29s").node("n1").state).toBe("disconnected");
  expect(c.wait("1s").node("n1").state).toBe("lost");
});

test("a start that never arrived is sent again, but only to the launcher that it was meant for", () => {
  const c = scenario().join("n1");
  const job = c.submit("a");
  c.processes.clear();
  expect(states(c.hello("n1"), job)).toEqual(["n1 starting"]);
  expect(c.running()).toHaveLength(1);
  c.processes.clear();
  expect(states(c.cut("n1").hello("n1", { launcher: "another" }), job)).toEqual(["n1 lost", "n1 starting"]);
});

test("a cancel while the agent is cut off stays stopping until the agent confirms it", () => {
  const c = scenario().join("n1");
  const job = c.submit("a");
  c.cut("n1").cancel(job);
  expect(c.wait("20s").hello("n1").state(job)).toBe("stopping");
  expect(c.obey().state(job)).toBe("cancelled");
});

test("a hello that was overtaken by a later connection's is not believed", () => {
  const c = scenario().join("n1").hello("n1");
  const job = c.submit("a");
  c.cancel(job);
  const greeting = { name: "n1", agent: "n1", launcher: "n1-launcher", info: {}, started: [], exited: [] };
  c.cluster.handle({ type: "hello", connection: 1, greeting });
  expect(c.wait("1s").state(job)).toBe("stopping");
});

test("two agents cannot hold one name, and none can report on another's attempts", () => {
  const c = scenario().join("n1");
  const job = c.submit("a");
  c.join("n2").exit({ ...c.running()[0], node: "n2" });
  expect(c.state(job)).toBe("running");
  expect(c.hello("n1", { agent: "stranger" }).refusalOf("n1")).toMatchObject({ final: true });
});

test("a task that a drain stops is requeued although it exits 0, and its dependants wait", () => {
  const c = scenario().join("n1");
  const job = c.submit("a");
  const next = c.submit("a", { after: [job] });
  expect(c.try("admin", { type: "removeNode", node: "n1" }).refusal.message).toContain("drain it first");
  c.do("admin", { type: "drainNode", node: "n1", force: true });
  c.exit(job, 0).join("n2", { cpus: 2 });
  expect(states(c, job)).toEqual(["n1 preempted", "n2 starting"]);
  expect([c.state(next), c.node("n1").state]).toEqual(["pending", "drained"]);
});
