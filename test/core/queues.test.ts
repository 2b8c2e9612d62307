import { describe, expect, test } from "vitest";
import { ms, scenario } from "./scenario.ts";

const withQueues = (...config) =>
  scenario()
    .queues(...config)
    .join("n1", { cpus: 16, gpus: 4, memory: 1000 });
const placed = (c, user, spec) => c.trySubmit(user, spec).value?.job.queue ?? c.trySubmit(user, spec).refusal.message;

describe("quotas", () => {
  test("every ancestor's maximum applies, and why names the one that binds", () => {
    const c = withQueues([
      { name: "team", max: { cpus: 3 }, queues: [{ name: "x", max: { cpus: 2 } }, { name: "y" }] },
    ]);
    c.submit("a", { queue: "team.x", array: 9 });
    const job = c.submit("a", { queue: "team.y", array: 9 });
    expect(c.restart().runningBy("queue")).toEqual({ "root.team.x": 2, "root.team.y": 1 });
    expect(c.why(job).reason).toBe("the maximum of root.team is 3 CPUs, with 3 CPUs in use; it needs 1 CPU more");
  });

  test("a job that passes a maximum on its own is refused", () => {
    const c = withQueues([{ name: "default", max: { gpus: 0 } }]);
    expect(placed(c, "a", { gpus: 1 })).toBe("the job needs 1 GPU at once, but the maximum of root.default is 0 GPUs");
  });

  test("the largest possible quota is as good as none", () => {
    const c = withQueues([{ name: "default", max: { cpus: 2 ** 63, memory: 2 ** 63 } }]);
    expect(c.running({ job: c.submit("a", { array: 16, memory: 1 }) })).toHaveLength(16);
  });

  test("users have their limits separately, a group shares its own, and a name beats *", () => {
    const limits = [
      { users: ["*"], max: { cpus: 2 } },
      { users: ["boss"], max: { cpus: 5 } },
      { groups: ["lab"], max: { cpus: 3 } },
    ];
    const c = withQueues([{ name: "default", limits }])
      .user("g1", { groups: ["lab"] })
      .user("g2", { groups: ["lab"] });
    for (const user of ["a", "boss", "g1", "g2"]) c.submit(user, { array: 9 });
    expect(c.runningBy("user")).toEqual({ a: 2, boss: 5, g1: 2, g2: 1 });
  });

  test("an exclusive task is charged for its node, and passes over one that its quota cannot pay for", () => {
    const c = withQueues([{ name: "default", max: { cpus: 4 } }]);
    const job = c.submit("a", { exclusive: true });
    expect(c.why(job).code).toBe("quota");
    expect(c.join("small", { cpus: 4 }).running()).toMatchObject([{ node: "small" }]);
  });

  test("a cap on applications holds back new ones, not more work of those that run", () => {
    const c = withQueues([{ name: "default", maxApplications: 2 }]);
    const [x, array, lone, moreX] = [{ app: "x" }, { array: 3, maxParallel: 2 }, {}, { app: "x" }].map((spec) =>
      c.submit("a", spec),
    );
    expect(c.runningBy("id")).toEqual({ [x]: 1, [array]: 2, [moreX]: 1 });
    expect(c.restart().exit(array).exit(x).state(lone)).toBe("pending");
    expect(c.exit(array).state(lone)).toBe("running");
  });
});

test("a queue's defaults fill in what a job leaves out", () => {
  const c = withQueues([
    { name: "default", defaultTimeMs: ms("1h"), maxTimeMs: ms("2h"), cpusPerGpu: 3, memoryPerGpu: 100 },
  ]);
  expect(c.trySubmit("a", { gpus: 2 }).value.job).toMatchObject({
    timeLimitMs: ms("1h"),
    resources: { cpus: 6, memory: 200 },
  });
  expect(placed(c, "a", { time: "3h" })).toBe("a time limit of 3h is more than the 2h that root.default allows");
});

describe("placement", () => {
  test("without rules, a wrong queue is an error and does not become the default", () => {
    const c = withQueues([{ name: "default" }, { name: "lab", submit: { groups: ["lab"] } }]).user("member", {
      groups: ["lab"],
    });
    expect(placed(c, "member", { queue: "LAB" })).toBe("root.lab");
    expect(placed(c, "a", { queue: "lab" })).toBe("root.lab does not admit a; choose with --queue from root.default");
    expect(placed(c, "a", { queue: "lob" })).toContain("there is no queue root.lob");
  });

  test("rules make queues on demand from the nearest template, but not for a job that is refused", () => {
    const placement = [
      { rule: "tag", value: "namespace" },
      { rule: "user", create: true, parent: { rule: "fixed", value: "people" } },
    ];
    const c = withQueues([{ name: "people", parent: true, childTemplate: { max: { cpus: 2 } } }, { name: "ci" }], {
      placement,
    });
    expect(placed(c, "a", { tags: { namespace: "ci" } })).toBe("root.ci");
    expect(placed(c, "b", { cpus: 3 })).toContain("the maximum of root.people.b is 2 CPUs");
    expect(placed(c, "a.b", { array: 9 })).toBe("root.people.a_dot_b");
    expect(
      c
        .restart()
        .cluster.queues()
        .filter(({ onDemand }) => onDemand),
    ).toMatchObject([{ name: "root.people.a_dot_b", used: { cpus: 2 } }]);
  });

  test("a job that no rule admits is refused with each rule's reason", () => {
    const c = withQueues([{ name: "x" }], {
      placement: [{ rule: "fixed", value: "x", filter: { type: "deny", userPattern: "^guest" } }],
    });
    expect(placed(c, "a", {})).toBe("root.x");
    expect(placed(c, "guest1", {})).toBe(
      "no placement rule admits this job: the fixed rule is not for guest1; there is no queue root.default",
    );
  });
});

describe("a change of configuration", () => {
  test("counts running work against the new quotas, and stops none of it", () => {
    const c = withQueues([{ name: "default", max: { cpus: 4 } }]);
    c.submit("a", { array: 99 });
    c.queues([{ name: "default", limits: [{ users: ["a"], max: { cpus: 2 } }] }]);
    expect(c.running({ stopped: false })).toHaveLength(4);
    expect(c.exit(c.running().slice(1)).running()).toHaveLength(2);
    expect(c.queues([{ name: "default" }]).running()).toHaveLength(16);
  });

  test("drains a removed queue: its jobs finish, it takes no more, and then it goes", () => {
    const c = withQueues([{ name: "old", queues: [{ name: "leaf", max: { cpus: 1 } }] }]);
    const job = c.submit("a", { queue: "old.leaf", array: 2 });
    c.queues([{ name: "default" }]).restart();
    expect(placed(c, "a", { queue: "old.leaf" })).toContain("draining");
    expect(c.exit(job).exit(job).state(job)).toBe("succeeded");
    expect(c.cluster.queues().map(({ name }) => name)).toEqual(["root", "root.default"]);
  });

  test("is refused whole if it would put queues under one that has jobs", () => {
    const c = withQueues([{ name: "default" }]);
    c.submit("a");
    const before = c.cluster.queues();
    expect(() => c.queues([{ name: "new" }, { name: "default", queues: [{ name: "x" }] }])).toThrow(
      "root.default has 1 live job",
    );
    expect(c.cluster.queues()).toEqual(before);
  });
});

test("a retry meets its queue's present maximum", () => {
  const c = scenario().join("n1", { cpus: 4 });
  const job = c.submit("a", { cpus: 4 });
  c.exit(job, 1).queues([{ name: "default", max: { cpus: 2 } }]);
  expect(c.try("a", { type: "retry", job, tasks: null }).ok).toBe(false);
});

test("a queue made on demand goes once no rule makes queues", () => {
  const c = scenario().queues([], { placement: [{ rule: "user", create: true }] });
  c.cancel(c.submit("a"));
  expect(
    c
      .queues([{ name: "default" }])
      .cluster.queues()
      .map(({ name }) => name),
  ).toEqual(["root", "root.default"]);
});
