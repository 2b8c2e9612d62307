import { expect, test } from "vitest";
import { scenario } from "./scenario.ts";

const guaranteed = (name, cpus, rest = {}) => ({ name, guaranteed: { cpus }, ...rest });
const stopping = (c) => c.running({ stopped: true });

/** Queue x has all eight CPUs, and each of x and y is guaranteed four. */
function overrun(x = {}, y = {}, spec = {}) {
  const c = scenario()
    .queues([guaranteed("x", 4, x), guaranteed("y", 4, y)])
    .join("n1", { cpus: 8 });
  return { c, hog: c.submit("a", { queue: "x", array: 99, ...spec }) };
}

test("after the delay, a queue takes back its guarantee from the youngest, and no more", () => {
  const { c, hog } = overrun();
  c.submit("b", { queue: "y", array: 99 });
  expect(stopping(c.wait("29s"))).toEqual([]);
  expect(stopping(c.wait("1s")).map(({ index }) => index)).toEqual([5, 6, 7, 8]);
  expect(c.obey().runningBy("queue")).toEqual({ "root.x": 4, "root.y": 4 });
  expect(c.job(hog).counts).toMatchObject({ failed: 0, pending: 95 });
  expect(stopping(c.wait("1h"))).toEqual([]);
});

test("the room goes to the job that it was made for, across a restart and past a more urgent queue", () => {
  const { c } = overrun({ priority: 9 });
  const job = c.submit("b", { queue: "y", cpus: 3 });
  c.wait("30s").exit(stopping(c)[0]).restart().exit(stopping(c)[0]);
  expect(c.why(job).code).toBe("preempting");
  expect(c.obey().runningBy("queue")).toEqual({ "root.x": 5, "root.y": 1 });
});

test("a room is given up when its job is cancelled", () => {
  const { c } = overrun();
  const job = c.submit("b", { queue: "y", cpus: 3 });
  c.wait("30s").cancel(job);
  expect(c.obey().runningBy("queue")).toEqual({ "root.x": 8 });
});

test("a gang's room gives way to a window that is granted while its victim lingers", () => {
  const c = scenario().join("n1");
  c.submit("a", { preemptible: true });
  const gang = c.join("n2").submit("b", { nodes: 2 });
  expect(c.why(gang).code).toBe("preempting");
  c.reserve("r", { start: "now", hosts: ["n2"] });
  expect(c.state(c.submit("admin", { reservation: "r" }))).toBe("running");
});

test("one large victim is preferred to several small, younger ones", () => {
  const c = scenario()
    .queues([{ name: "x" }, guaranteed("y", 4)])
    .join("n1", { cpus: 8 });
  const large = c.submit("a", { queue: "x", cpus: 4 });
  c.submit("a", { queue: "x", array: 4 });
  c.submit("b", { queue: "y", array: 2, cpus: 2 });
  expect(stopping(c.wait("30s"))).toMatchObject([{ job: large }]);
  expect(c.obey().runningBy("queue")).toEqual({ "root.x": 4, "root.y": 2 });
});

test.each([
  ["it would fall below its guarantee", {}, {}, { cpus: 8 }],
  ["its preemption is disabled", { preemption: "disabled" }, {}, {}],
  ["the asker is fenced", {}, { preemption: "fence" }, {}],
  ["its work cannot be requeued", {}, {}, { atMostOnce: true }],
])("nothing is taken from a queue if %s", (_, x, y, spec) => {
  const { c } = overrun(x, y, spec);
  c.submit("b", { queue: "y" });
  expect(stopping(c.wait("1h"))).toEqual([]);
});

test("a sibling that has filled their parent's maximum gives way, although nodes are idle", () => {
  const team = { name: "team", max: { cpus: 4 }, queues: [guaranteed("x", 2), guaranteed("y", 2)] };
  const c = scenario().queues([team]).join("n1", { cpus: 16 });
  c.submit("a", { queue: "team.x", array: 99 });
  c.submit("b", { queue: "team.y", cpus: 2 });
  c.wait("30s").exit(stopping(c)[0]).obey();
  expect(c.runningBy("queue")).toEqual({ "root.team.x": 2, "root.team.y": 1 });
});

test("a gang is preempted whole", () => {
  const c = scenario()
    .queues([{ name: "x" }, guaranteed("y", 1)])
    .join("n1")
    .join("n2");
  const gang = c.submit("a", { queue: "x", nodes: 2 });
  const job = c.submit("b", { queue: "y" });
  expect(stopping(c.wait("30s"))).toHaveLength(2);
  expect(c.obey().exit(job).running({ job: gang })).toHaveLength(2);
});

test("preemptible work goes beyond a user's limit, and yields at once, in its own queue too", () => {
  const c = scenario()
    .queues([{ name: "default", max: { cpus: 3 }, limits: [{ users: ["*"], max: { cpus: 1 } }] }])
    .join("n1", { cpus: 8 });
  const spare = c.submit("a", { array: 9, preemptible: true });
  expect(c.running()).toHaveLength(3);
  const job = c.submit("a");
  expect(c.obey().runningBy("id")).toEqual({ [spare]: 2, [job]: 1 });
});

test("preemptible work is not stopped for a job that could not start anyway", () => {
  const c = scenario().join("n1", { cpus: 4 });
  const firm = c.submit("a");
  c.submit("a", { array: 3, preemptible: true });
  const large = c.submit("b", { cpus: 4 });
  expect(stopping(c)).toEqual([]);
  expect(c.exit(firm).obey().runningBy("id")).toEqual({ [large]: 1 });
});

test("a room beside a reservation of part of its node is not taken back by those who yielded it", () => {
  const c = scenario().join("n1", { cpus: 4 });
  c.reserve("r", { start: "now", part: { cpus: 2 } });
  const yielding = c.submit("ann", { array: 9, preemptible: true });
  const due = c.submit("bob", { cpus: 2 });
  expect(c.exit(c.running()[0]).running({ job: yielding })).toHaveLength(1);
  expect(c.obey().runningBy("id")).toEqual({ [due]: 1 });
});
