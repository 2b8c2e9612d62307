import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ok } from "../../src/model/base/refusal.ts";
import { Balancer } from "../../src/server/proxy/balancer.ts";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const clock = {
  monotonicMs: () => Date.now(),
  after(delayMs, action) {
    const timer = setTimeout(action, delayMs);
    return () => clearTimeout(timer);
  },
};
const pass = (ms = 0) => vi.advanceTimersByTimeAsync(ms);
const replicas = (...attempts) => attempts.map((attempt) => ({ attempt, node: "n", port: 1 }));

/** A balancer on a leader whose one route the test changes. */
async function serve(fields) {
  let route = { job: 1, name: "web", settings: { scaling: null }, wanted: 1, replicas: [], retiring: [], ...fields };
  const [observed, watchers] = [[], {}];
  const watching = (name) => (listener) => {
    watchers[name] = listener;
  };
  const leader = { observe: (seen) => observed.push(seen), read: async () => ok([route]), watch: watching("commits") };
  const leading = { role: "leader", leader };
  const balancer = new Balancer({ current: () => leading, watch: watching("role") }, clock, () => {});
  await pass();
  const admit = (caller = "ann") => balancer.admit(route, caller);
  const change = (more) => {
    route = { ...route, ...more };
    watchers.commits({ jobs: [{ kind: "service" }], attempts: [] });
    return pass();
  };
  const send = async () => {
    const visit = admit().value;
    return { visit, attempt: (await visit.next()).value.attempt };
  };
  return { observed, admit, change, send, leading, become: watchers.role };
}

test("the least busy replica is chosen, and one that has failed is passed over for a while", async () => {
  const { send } = await serve({ replicas: replicas(1, 2) });
  const answered = async () => {
    const { visit, attempt } = await send();
    visit.end();
    return attempt;
  };
  const slow = await send();
  expect([slow.attempt, await answered(), await answered()]).toEqual([1, 2, 2]);
  const again = slow.visit.next("refused");
  await pass();
  expect([(await again).value.attempt, await answered()]).toEqual([2, 2]);
  await pass(5_000);
  expect(await answered()).toBe(1);
});

test("a retiring replica is quiet once its last request has ended, even one of an earlier term", async () => {
  const { send, change, observed, become, leading } = await serve({ replicas: replicas(1, 2) });
  const { visit } = await send();
  become({ role: "none" });
  become(leading);
  await change({ replicas: replicas(3), retiring: [1, 2] });
  expect(observed.map(({ attempt }) => attempt)).not.toContain(1);
  expect(observed).toContainEqual({ type: "quiet", attempt: 2 });
  visit.end();
  expect(observed.at(-1)).toEqual({ type: "quiet", attempt: 1 });
});

test("a thousand requests of one caller are held, each for a minute at most", async () => {
  const { admit, change } = await serve({});
  const visits = Array.from({ length: 1000 }, () => admit().value);
  expect(admit().refusal.message).toContain("too many requests under way for ann");
  expect(admit("bob").ok).toBe(true);
  const first = visits[0].next();
  await pass(60_000);
  expect((await first).refusal.message).toContain("no replica of web was ready within 1m");
  visits[0].end();

  const [left, patient] = [visits[1], admit().value];
  left.end();
  const held = patient.next();
  await change({ replicas: replicas(7) });
  expect((await held).value.attempt).toBe(7);
});

test("a held request is let go when another service takes the name, or the server stops leading", async () => {
  const { admit, become, change } = await serve({});
  const forTheFirst = admit().value.next();
  await change({ job: 2 });
  expect((await forTheFirst).refusal.code).toBe("not_found");
  const held = admit().value.next();
  become({ role: "standby" });
  expect((await held).refusal.code).toBe("unavailable");
});

test("a new leader asks for no fewer replicas until it has seen a window, and an open request is traffic", async () => {
  const scaling = { targetRps: 1, windowMs: 10_000 };
  const { send, observed } = await serve({ wanted: 2, settings: { scaling }, replicas: replicas(1) });
  const rate = () => observed.at(-1)?.requestsPerSecond;
  const open = await send();
  await pass(3_000);
  expect(rate()).toBeUndefined();
  for (let n = 0; n < 29; n++) (await send()).visit.end();
  await pass(1_000);
  expect(rate()).toBe(3);
  await pass(20_000);
  expect(rate()).toBe(0.1);
  open.visit.end();
  await pass(1_000);
  expect(rate()).toBe(0);
});
