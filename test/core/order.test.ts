import { describe, expect, test } from "vitest";
import { scenario } from "./scenario.ts";
import { call, story } from "./workflow-story.ts";

/** Frees a one-slot cluster again and again, and lists the jobs in the order that they got it. */
function turns(c, count) {
  return Array.from({ length: count }, () => {
    const [process] = c.running();
    c.exit(process);
    return process.job;
  });
}

describe("the fair order", () => {
  test("gives each submitter a slot, and a lone submitter all of them", () => {
    const c = scenario();
    c.submit("a", { array: 6 });
    const b = c.submit("b", { array: 4 });
    expect(c.join("n1", { cpus: 2 }).runningBy("user")).toEqual({ a: 1, b: 1 });
    c.cancel(b);
    c.join("n2", { cpus: 3 });
    expect(c.running({ node: "n2" }).map(({ job }) => c.job(job).user)).toEqual(["a", "a", "a"]);
  });

  test("takes turns on a tie, by who was served least recently", () => {
    const c = scenario();
    const [a, b, d] = ["a", "b", "d"].map((user) => c.submit(user, { array: 3 }));
    expect(turns(c.join("n1"), 6)).toEqual([a, b, d, a, b, d]);
  });

  test("compares dominant shares, not numbers of tasks", () => {
    const c = scenario();
    c.submit("a", { array: 99, cpus: 1, memory: 4 });
    c.submit("b", { array: 99, cpus: 3, memory: 1 });
    expect(c.join("n1", { cpus: 9, memory: 18 }).runningBy("user")).toEqual({ a: 3, b: 2 });
  });

  test("lets priority order a submitter's own jobs and nobody else's", () => {
    const c = scenario();
    const plain = c.submit("a");
    const low = c.submit("b", { array: 2 });
    const high = c.submit("b", { array: 2, priority: 100 });
    const later = c.submit("a");
    expect(turns(c.join("n1"), 6)).toEqual([high, plain, high, later, low, low]);
  });

  test("counts past use where the queue has a half-life, also after a restart", () => {
    const c = scenario()
      .queues([{ name: "default", usageHalfLifeMs: 3_600_000 }])
      .join("n1");
    c.submit("a");
    c.wait("2h").exit(c.running());
    c.submit("b");
    const a = c.submit("a");
    const b = c.submit("b", { array: 2 });
    c.wait("1s").restart();
    expect(turns(c, 4).slice(1)).toEqual([b, b, a]);
  });

  test("puts an overdue job first, for one placement", () => {
    const c = scenario().join("n1", { cpus: 3 });
    c.submit("a", { array: 2 });
    const busy = c.submit("b", { array: 99 });
    c.submit("a", { array: 2 });
    c.wait("1d").exit(busy);
    expect(c.runningBy("user")).toEqual({ a: 2, b: 1 });
    c.wait("1d").exit(busy);
    expect(c.runningBy("user")).toEqual({ a: 3 });
    c.exit(c.running()[0]);
    expect(c.runningBy("user")).toEqual({ a: 2, b: 1 });
  });
});

test("fifo goes by priority and then age, across submitters", () => {
  const c = scenario().queues([{ name: "default", order: "fifo" }]);
  const first = c.submit("a", { array: 2 });
  const second = c.submit("b");
  const urgent = c.submit("d", { priority: 1 });
  expect(turns(c.join("n1"), 4)).toEqual([urgent, first, first, second]);
});

test("under efficient too, a step is as old as its workflow", () => {
  const c = scenario().queues([{ name: "default", order: "efficient" }]);
  const w = story({ stages: [[call("a")], [call("b")]] }, {}, {}, { c: c.join("n1") });
  c.submit("a");
  expect(w.end("a").running()).toEqual(["b"]);
});

test("efficient goes by what each submitter's last runs suggest, not by their limits", () => {
  const c = scenario()
    .queues([{ name: "default", order: "efficient" }])
    .join("n1");
  for (const [user, ran] of [
    ["slow", "50m"],
    ["quick", "1m"],
  ]) {
    c.submit(user, { time: "10h" });
    c.wait(ran).exit(c.running());
  }
  c.submit("admin");
  const slow = c.submit("slow", { time: "1h" });
  const quick = c.submit("quick", { time: "10h" });
  expect(turns(c.restart(), 3).slice(1)).toEqual([quick, slow]);
});

describe("the queue tree", () => {
  const share = (queues, cpus) => {
    const c = scenario().queues(queues);
    for (const { name } of queues) c.submit("a", { queue: name, array: 99 });
    return c.join("n1", { cpus }).runningBy("queue");
  };

  test.each([
    ["guarantees", [{ guaranteed: { cpus: 1 } }, { guaranteed: { cpus: 3 } }], [3, 9]],
    ["weights", [{ weight: 2 }, {}], [8, 4]],
    ["maximums", [{ max: { cpus: 6 } }, { max: { cpus: 12 } }], [4, 8]],
    ["priority", [{ priority: 1, max: { cpus: 11 } }, {}], [11, 1]],
  ])("shares by %s", (_, [x, y], [forX, forY]) => {
    expect(
      share(
        [
          { name: "x", ...x },
          { name: "y", ...y },
        ],
        12,
      ),
    ).toEqual({ "root.x": forX, "root.y": forY });
  });

  test.each([
    [false, "root.team.urgent"],
    [true, "root.other"],
  ])("carries a child's priority upwards unless it is fenced (%s)", (priorityFence, winner) => {
    const c = scenario().queues([
      { name: "team", priorityFence, queues: [{ name: "urgent", priority: 9 }] },
      { name: "other", priority: 1 },
    ]);
    c.submit("a", { queue: "team.urgent" });
    c.submit("a", { queue: "other" });
    expect(c.join("n1").runningBy("queue")).toEqual({ [winner]: 1 });
  });

  test.each([
    ["spread", [2, 2]],
    ["pack", [4, 0]],
  ])("can %s work over nodes", (nodeOrder, counts) => {
    const c = scenario()
      .queues([{ name: "default", nodeOrder }])
      .join("n1", { cpus: 4 })
      .join("n2", { cpus: 4 });
    c.submit("a", { array: 4 });
    expect(["n1", "n2"].map((node) => c.running({ node }).length)).toEqual(counts);
  });
});
