import { expect, test } from "vitest";
import { scenario } from "./scenario.ts";

const refused = (words) => ({ final: true, message: expect.stringContaining(words) });
const tokenFor = (c, node) => ({ token: "node", subject: c.cluster.joinSubject(node) });
const names = (c) => c.cluster.nodes().map(({ name }) => name);

test("a removed node's credential is never taken again, under any name or token, also after a restart", () => {
  const c = scenario().join("n1");
  c.do("admin", { type: "removeNode", node: "n1" });
  const job = c.submit("a");
  expect(c.restart().hello("n1").refusalOf("n1")).toMatchObject({ ...refused("removed from"), dismissed: true });
  expect(c.hello("n1", { name: "n2" }).refusalOf("n1")).toMatchObject(refused("removed from"));
  expect([names(c), c.state(job)]).toEqual([[], "pending"]);
});

test.each([{}, { sharedAccount: true }])("a removed node's name is closed to users until it is opened (%j)", (kind) => {
  const c = scenario({ openNodes: true }).join("n1");
  c.do("admin", { type: "removeNode", node: "n1" });
  const job = c.submit("a");
  c.restart()
    .join("n1", { cpus: 1, ...kind })
    .restart();
  expect([c.state(job), c.node("n1").access]).toEqual(["pending", "administrators"]);
  expect(c.why(job)).toMatchObject({
    reason: expect.stringContaining("n1 joined under a removed node's name"),
    suggestions: [expect.stringContaining("berth node open n1")],
  });
  c.do("admin", { type: "openNodes", nodes: ["n1"], fleets: [], to: "everyone" });
  expect(c.state(job)).toBe("running");
});

test("a rotation keeps a removed machine from joining as a new node, and other nodes do without the token", () => {
  const c = scenario().join("n1").join("n2");
  c.do("admin", { type: "removeNode", node: "n1" });
  c.do("admin", { type: "rotateToken", kind: "join", seed: "second" });
  c.restart().hello("n1", { agent: "fresh" });
  expect(c.refusalOf("n1")).toMatchObject(refused("join token has been replaced"));
  expect(c.hello("n2", { proof: null }).node("n2").state).toBe("ready");
  expect(names(c.hello("n1", { agent: "fresh", proof: { token: "cluster", seed: "second" } }))).toEqual(["n1", "n2"]);
  expect(c.node("n1").access).toBe("everyone");
});

test("the token of a fleet's node does not outlive it", () => {
  const c = scenario();
  c.do("admin", { type: "applyFleet", name: "lab", spec: { kind: "ssh", hosts: [{ node: "h1", hostname: "h1" }] } });
  const first = tokenFor(c, "h1");
  c.wait("1s").join("h1", { cpus: 1, fleet: "lab" }, { proof: first }).wait("1s");
  const second = tokenFor(c, "h1");
  c.do("admin", { type: "removeNode", node: "h1" });
  for (const proof of [first, second])
    expect(c.hello("h1", { agent: "fresh", proof }).refusalOf("h1")).toMatchObject(refused("has been used or ended"));
  expect(names(c.hello("h1", { agent: "fresh", proof: tokenFor(c, "h1") }))).toEqual(["h1"]);
  expect(c.node("h1").access).toBe("everyone");
});

test("the join token does not take an absent node's name, and that node's own token does so once", () => {
  const c = scenario().join("n1").join("n2").cut("n1").cut("n2").wait("1m");
  expect(c.hello("n1", { agent: "other" }).refusalOf("n1")).toMatchObject(refused("berth node token n1"));
  const proof = tokenFor(c, "n1");
  expect(c.hello("n2", { agent: "other", proof }).node("n2").state).toBe("lost");
  expect(c.hello("n1", { agent: "other", proof }).node("n1").state).toBe("ready");
  for (const greeting of [{ agent: "third", proof }, { proof: null }, {}])
    expect(c.cut("n1").hello("n1", greeting).node("n1").state).toBe("disconnected");
});

test("a machine that was renamed stays when its old name is removed", () => {
  const c = scenario().join("old").cut("old").hello("old", { name: "new" });
  c.do("admin", { type: "removeNode", node: "old" });
  expect(c.cut("old").hello("old", { name: "new", proof: null }).node("new").state).toBe("ready");
});

test("a node that never reports its tasks' end is removed by force, and they run elsewhere", () => {
  const c = scenario().join("n1");
  const job = c.submit("a");
  c.join("n2").do("admin", { type: "removeNode", node: "n1", force: true });
  expect(c.refusalOf("n1")).toMatchObject({ dismissed: true });
  expect(c.attempts(job).map(({ node, state }) => `${node} ${state}`)).toEqual(["n1 lost", "n2 starting"]);
  expect(names(c.restart())).toEqual(["n2"]);
});

test("only an administrator rotates a token", () => {
  const c = scenario();
  c.submit("a");
  expect(c.try("a", { type: "rotateToken", kind: "join", seed: "s" }).refusal.code).toBe("forbidden");
  expect(c.cluster.tokenSeeds()).toEqual({});
});

test("sign-outs take bounded room, and none is forgotten while its session could work", () => {
  const c = scenario();
  const signOut = (id, forMs) => c.do("admin", { type: "signOut", session: { id, untilMs: c.nowMs + forMs } });
  const signOuts = () => c.restart().cluster.userNamed("admin").signOuts;
  signOut("short", 1000);
  c.wait("1s");
  for (let n = 0; n < 256; n++) signOut(`${n}`, 60_000);
  expect([signOuts().generation, signOuts().sessions.length]).toEqual([0, 256]);
  signOut("one too many", 60_000);
  expect(signOuts()).toEqual({ generation: 1, sessions: [] });
});

test("a machine that was renamed cannot come back under its old name once it is removed", () => {
  const c = scenario().join("old").cut("old").hello("old", { name: "new" });
  c.do("admin", { type: "removeNode", node: "new" });
  expect(names(c.restart().hello("old", { proof: null }))).toEqual([]);
  expect(c.hello("old", { name: "new", agent: "fresh" }).node("new").access).toBe("administrators");
});

test("an administrator who is demoted no longer has the agent's account", () => {
  const c = scenario().user("a", { admin: true, unixUser: null });
  expect(c.do("admin", { type: "changeUser", name: "a", settings: { admin: false } }).unixUser).toBe("a");
});

test("a queue's administrator may scale its services, but not make their tokens", () => {
  const c = scenario().queues([{ name: "default", admin: { users: ["b"] } }]);
  const job = c.submit("a", { name: "web", service: { port: "auto" } });
  expect(c.try("b", { type: "scale", job, replicas: 2 }).ok).toBe(true);
  const makesToken = (user) => c.try(user, { type: "setServiceToken", job, tokenHash: user }).ok;
  expect(["a", "admin", "b"].map(makesToken)).toEqual([true, true, false]);
});
