import { expect, test } from "vitest";
import { at, ms, scenario } from "./scenario.ts";

/** Two of four CPUs are busy for an hour, and a job for `cpus` waits behind them. */
function blocked(cpus, running = { time: "1h" }) {
  const c = scenario().join("n1", { cpus: 4 });
  const small = c.submit("a", { cpus: 2, ...running });
  return { c, small, large: c.submit("b", { cpus }) };
}

test("a blocked job gets a hold, and a start that the limits allow", () => {
  const { c, large } = blocked(4);
  expect(c.why(large)).toMatchObject({ code: "resources", hold: ["n1"], expectedStart: at("1h") });
  expect(c.why(large).reason).toBe("on 1 of 1 suitable node, there is not 4 CPUs free");
});

test.each([
  [{ time: "1h" }, "running"],
  [{ time: "61m" }, "pending"],
  [{}, "pending"],
  [{ time: "1m", stopGraceMs: ms("2h") }, "pending"],
  [{ preemptible: true }, "running"],
])("later work (%o) passes only if it cannot delay the hold", (spec, state) => {
  const { c } = blocked(4);
  expect(c.state(c.submit("a", spec))).toBe(state);
});

test("work of any length may take what the held job will not need", () => {
  const { c } = blocked(3);
  expect(c.running({ job: c.submit("a", { array: 2 }) })).toHaveLength(1);
});

test("why says behind whom a job waits, and which limit would let it pass", () => {
  const { c, large } = blocked(4);
  const why = c.why(c.submit("a", { time: "2h" }));
  expect(why).toMatchObject({ code: "behind", reason: expect.stringContaining(`job ${large}`) });
  expect(why.suggestions[0]).toContain("--time 59m");
  expect(c.state(c.submit("a", { time: "59m" }))).toBe("running");
});

test("behind work without limits only short work passes, and the large job then starts", () => {
  const { c, small, large } = blocked(4, {});
  const long = c.submit("a", { time: "11m" });
  const short = c.submit("a", { time: "10m" });
  expect([c.state(long), c.state(short)]).toEqual(["pending", "running"]);
  c.exit(small).exit(short);
  expect([c.state(large), c.state(long)]).toEqual(["running", "pending"]);
});

test("a job that waits for a GPU does not keep other work off the node's spare CPUs", () => {
  const c = scenario().join("n1", { cpus: 8, gpus: 1 });
  c.submit("a", { gpus: 1 });
  c.submit("b", { gpus: 1, cpus: 2 });
  expect(c.running({ job: c.submit("a", { array: 9 }) })).toHaveLength(5);
});

test("the hold drains the node that needs the fewest exits, and no other", () => {
  const c = scenario()
    .join("many", { cpus: 4, labels: { n: "many" } })
    .join("one", { cpus: 4, labels: { n: "one" } });
  c.submit("a", { array: 3, on: { n: "many" } });
  c.submit("a", { cpus: 3, on: { n: "one" } });
  expect(c.why(c.submit("b", { cpus: 4 })).hold).toEqual(["one"]);
  expect(c.running({ job: c.submit("a", { array: 2 }) }).map(({ node }) => node)).toEqual(["many"]);
});

test("later blocked jobs hold other nodes, sixteen at most", () => {
  const c = scenario();
  for (let n = 0; n < 18; n++) c.join(`n${n}`, { cpus: 2 });
  c.submit("a", { array: 18 });
  for (let n = 0; n < 18; n++) c.submit("b", { cpus: 2 });
  expect(c.running({ job: c.submit("a", { array: 18 }) })).toHaveLength(2);
});

test("a job that no node could fit holds nothing, says so at once, and starts when one joins", () => {
  const c = scenario().join("n1", { cpus: 4 });
  const { job, warnings } = c.trySubmit("b", { cpus: 64 }).value;
  expect(warnings[0]).toContain("it asks for 64 CPUs, and the largest node has 4 CPUs");
  expect(c.why(job.id)).toMatchObject({ code: "too-large", hold: [] });
  expect(c.running({ job: c.submit("a", { array: 4 }) })).toHaveLength(4);
  expect(c.join("n2", { cpus: 64 }).state(job.id)).toBe("running");
});

test("a job that a quota blocks holds nothing", () => {
  const c = scenario()
    .queues([{ name: "capped", max: { cpus: 4 } }, { name: "default" }])
    .join("n1", { cpus: 4 });
  c.submit("a", { queue: "capped" });
  c.submit("a", { queue: "capped", cpus: 4 });
  expect(c.running({ job: c.submit("b", { array: 9 }) })).toHaveLength(3);
});

test("no hold waits for a kind of GPU that a replica has", () => {
  const c = scenario().join("n1", { cpus: 4, gpus: 2 });
  c.agents.get("n1").info.gpus[1].model = "T4";
  c.hello("n1").submit("a", { name: "web", gpus: 1, service: { port: 8000 } });
  c.submit("b", { gpus: 1, gpuModels: ["A100"] });
  expect(c.state(c.submit("b", { gpus: 1 }))).toBe("running");
});
