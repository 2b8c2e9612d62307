import { expect, test } from "vitest";
import { scenario } from "./scenario.ts";

const remove = (c, name) => c.try("admin", { type: "removeUser", name });

function replace(c, name) {
  expect(remove(c, name).ok).toBe(true);
  return c.restart().user(name).restart();
}

test("a newcomer has none of the rights and quotas that the queues gave to their name, until they are applied again", () => {
  const queues = [
    { name: "lab", submit: { users: ["a", "b"] }, admin: { users: ["a"] } },
    {
      name: "default",
      limits: [
        { users: ["a"], max: { cpus: 3 } },
        { users: ["*"], max: { cpus: 1 } },
      ],
    },
  ];
  const c = replace(scenario().user("a").join("n1", { cpus: 8 }).queues(queues), "a");
  const others = c.submit("b", { queue: "lab" });
  expect(c.trySubmit("a", { queue: "lab" }).refusal.code).toBe("forbidden");
  expect(c.try("a", { type: "cancel", jobs: [others], tasks: null }).refusal.code).toBe("forbidden");
  c.submit("a", { array: 5 });
  expect(c.runningBy("user")).toEqual({ a: 1, b: 1 });
  expect(c.queues(queues).runningBy("user")).toEqual({ a: 3, b: 1 });
});

test("a placement rule that was for one user alone is then for nobody", () => {
  const placement = [{ rule: "fixed", value: "fast", filter: { type: "allow", users: ["a"] } }];
  const c = scenario().queues([{ name: "fast" }, { name: "default" }], { placement });
  const queueOf = (user) => c.job(c.submit(user, { suspended: true })).queue;
  expect(queueOf("a")).toBe("root.fast");
  c.cancel(1);
  replace(c, "a");
  expect([queueOf("a"), queueOf("b")]).toEqual(["root.default", "root.default"]);
});

test("a name's first user has what the queues said of it before they were added", () => {
  const c = scenario().queues([{ name: "lab", submit: { users: ["a"] } }]);
  expect(c.trySubmit("a", { queue: "lab" }).ok).toBe(true);
});

test("a newcomer is in no reservation's list", () => {
  const c = scenario().user("a").join("n1");
  c.user("b").reserve("course", { start: "1h", users: ["a", "b"] });
  remove(c, "a");
  expect(
    c
      .user("a")
      .cluster.reservations()
      .map(({ users }) => users),
  ).toEqual([["b"]]);
});

test("nodes are told each later user of a name apart", () => {
  const c = scenario().join("n1");
  const mark = () => {
    const job = c.submit("a");
    const [{ namesake }] = c.running({ job });
    replace(c.exit(job), "a");
    return namesake;
  };
  const marks = [mark(), mark(), mark()];
  expect([marks[0], new Set(marks).size]).toEqual([undefined, 3]);
});

test("a user is not removed while their files are left on a node", () => {
  const c = scenario().join("n1");
  const job = c.submit("a");
  c.exitWithFile(job).upload(job, "left", { path: "/tmp/out", cause: "too large" });
  expect(remove(c, "a").refusal.message).toContain(`left on nodes, of job ${job}`);
  c.do("admin", { type: "collect", job, task: null, discard: true });
  expect([remove(c, "a").ok, c.kept.size]).toEqual([true, 0]);
});
