import { describe, expect, test } from "vitest";
import { scenario } from "./scenario.ts";

const rootless = { cpus: 4, sharedAccount: true };
const open = (c, to) => c.do("admin", { type: "openNodes", nodes: ["n1"], fleets: [], to });

describe("a node that cannot keep users apart", () => {
  test("takes only administrators' work, and why says so", () => {
    const c = scenario().join("n1", rootless);
    const job = c.submit("a");
    c.submit("admin");
    expect(c.restart().runningBy("user")).toEqual({ admin: 1 });
    expect(c.why(job)).toMatchObject({ code: "closed", suggestions: [expect.stringContaining("berth node open n1")] });
    open(c, "everyone");
    expect(c.runningBy("user")).toEqual({ admin: 1, a: 1 });
  });

  test("is not blamed for a job that it could not take anyway", () => {
    const c = scenario().join("n1", rootless).join("n2", { cpus: 4 });
    expect(c.why(c.submit("a", { cpus: 8 })).code).toBe("too-large");
    expect(c.why(c.submit("a", { nodes: 3 })).code).toBe("too-large");
    expect(c.why(c.submit("a", { nodes: 2 })).code).toBe("closed");
  });

  test("can be opened to some, and closed again without stopping what runs", () => {
    const c = scenario().join("n1", rootless);
    for (const user of ["a", "b"]) c.submit(user);
    open(c, ["a"]);
    expect(c.restart().runningBy("user")).toEqual({ a: 1 });
    c.do("admin", { type: "closeNodes", nodes: ["n1"], fleets: [] });
    c.submit("a");
    expect(c.running()).toMatchObject([{ stopped: false }]);
    expect(c.try("a", { type: "openNodes", nodes: ["n1"], fleets: [], to: ["a"] }).refusal.code).toBe("forbidden");
  });

  test("follows a change of role for work that already waits", () => {
    const c = scenario().join("n1", rootless).user("a", { admin: true });
    const job = c.submit("a", { array: 8 });
    c.do("admin", { type: "changeUser", name: "a", settings: { admin: false } });
    expect(c.exit(job).running()).toEqual([]);
  });

  test("is not open to a later user of the same name", () => {
    const c = scenario().join("n1", rootless).user("a");
    open(c, ["a"]);
    c.do("admin", { type: "removeUser", name: "a" });
    c.submit("a");
    expect(c.running()).toEqual([]);
  });

  test("is open from the start in a cluster that opens its nodes, unless it was closed on purpose", () => {
    const c = scenario({ openNodes: true }).join("n1", rootless);
    expect(c.node("n1").access).toBe("everyone");
    c.do("admin", { type: "closeNodes", nodes: ["n1"], fleets: [] });
    expect(c.restart().node("n1").access).toBe("administrators");
  });

  test("cannot be reserved by a user to whom it is closed", () => {
    const c = scenario().join("n1", rootless);
    c.user("a", { allowance: { nodes: 1, nodeTimeMs: 1e9 } });
    expect(c.tryReserve("r", { start: "1h", by: "a" }).refusal.message).toContain("administrators' work");
  });
});

describe("a task's ports", () => {
  const ports = [{ local: 0, remote: 6006 }];

  test("are booked, so that two tasks with the same one go to different nodes or take turns", () => {
    const c = scenario().join("n1", { cpus: 4 }).join("n2", { cpus: 4 });
    const [first, , third] = ["a", "b", "c"].map((user) => c.submit(user, { ports }));
    expect(
      c
        .restart()
        .running()
        .map(({ node }) => node)
        .sort(),
    ).toEqual(["n1", "n2"]);
    expect(JSON.stringify(c.why(third))).toContain("port 6006 is taken");
    expect(c.exit(first).state(third)).toBe("running");
  });
});
