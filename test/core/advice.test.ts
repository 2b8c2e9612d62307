import { expect, test } from "vitest";
import { at, ms, scenario } from "./scenario.ts";

test("an exclusive job that no node lets stay within its queue's maximum is told so at once", () => {
  const c = scenario()
    .queues([{ name: "default", max: { cpus: 2 } }])
    .join("n1", { cpus: 4 });
  const result = c.trySubmit("a", { exclusive: true });
  expect(result.value.warnings[0]).toMatch(/charged 4 CPUs, but .* is 2 CPUs/);
});

test("the expected start of a job that will preempt is after the delay, not after the victims' limits", () => {
  const c = scenario()
    .queues([{ name: "x" }, { name: "y", guaranteed: { cpus: 1 } }])
    .join("n1");
  c.submit("a", { queue: "x", time: "1h" });
  expect(c.why(c.submit("b", { queue: "y" })).expectedStart).toBe(at("30s"));
});

test("why promises no preemption to a job that only a reservation keeps out", () => {
  const c = scenario()
    .queues([{ name: "default", guaranteed: { cpus: 1 } }])
    .join("n1");
  c.reserve("r", { start: "30m" });
  expect(c.why(c.submit("a")).details.join()).not.toContain("may preempt in");
});

test("the --time that why advises allows for a long grace", () => {
  const c = scenario().join("n1", { cpus: 4 });
  c.submit("a", { cpus: 2, time: "1h" });
  c.submit("b", { cpus: 4, time: "1h" });
  const spec = { stopGraceMs: ms("20m") };
  const [advice] = c.why(c.submit("c", { ...spec, time: "2h" })).suggestions;
  expect(c.state(c.submit("c", { ...spec, time: /--time (\w+)/.exec(advice)[1] }))).toBe("running");
});

test("asking for less is advised only where the smaller job would start", () => {
  const c = scenario().join("n1", { cpus: 4 });
  c.submit("a", { cpus: 3, time: "1h" });
  c.submit("b", { cpus: 4, time: "1h" });
  const { suggestions } = c.why(c.submit("c", { cpus: 2, time: "2h" }));
  expect(suggestions.join()).not.toContain("1 CPU or less");
});

test("a long list of waiting jobs gets general reasons once it has cost enough, and each is still explained alone", () => {
  const c = scenario();
  for (let node = 0; node < 100; node++) c.join(`n${node}`, { cpus: 1 });
  c.submit("a", { array: 100 });
  const jobs = Array.from({ length: 60 }, (_, n) => c.submit("b", { time: `${n + 1}m` }));
  const reasons = c.cluster.why(jobs, 5000).map(({ reason }) => reason);
  expect(reasons[0]).toBe(c.why(jobs[0]).reason);
  expect(reasons[59]).toBe(`it waits for room; berth why ${jobs[59]} says more`);
  expect(c.why(jobs[59]).reason).toMatch(/^on 100 of 100 suitable nodes/);
});
