import { expect, test } from "vitest";
import { RefusedError, UnreachableError } from "../../src/client/transport/errors.ts";
import { Failover, type Outcome } from "../../src/client/transport/failover.ts";
import { ok, refuse } from "../../src/model/base/refusal.ts";

type Behaviour = "answer" | "refuse" | "busy" | "down" | "cut" | "hang";

/** Servers whose behaviour depends on a virtual time, which each try moves on by a millisecond. */
function world(servers: Record<string, (nowMs: number) => Behaviour>) {
  let nowMs = 0;
  let keys = 0;
  const timers = new Set<{ atMs: number; action: () => void }>();
  const tries: { server: string; key: string | null }[] = [];
  const after = (delayMs: number, action: () => void) => {
    const timer = { atMs: nowMs + delayMs, action };
    timers.add(timer);
    return () => void timers.delete(timer);
  };
  const failover = new Failover<string, string>({
    servers: Object.keys(servers),
    clock: { wallMs: () => nowMs, monotonicMs: () => nowMs, after },
    newKey: () => `key-${++keys}`,
    transport: {
      send(server, _request, key, exchange) {
        tries.push({ server, key });
        return after(1, () => {
          const behaviour = servers[server]!(nowMs);
          if (behaviour !== "down") exchange.progressed();
          if (behaviour === "answer") exchange.answered(ok(server));
          if (behaviour === "refuse") exchange.answered(refuse("forbidden", "not yours"));
          if (behaviour === "busy") exchange.answered(refuse("unavailable", "the database is away"));
          if (behaviour === "down" || behaviour === "cut") exchange.failed(behaviour);
        });
      },
    },
  });
  function call(changing = true) {
    const outcomes: Outcome<string>[] = [];
    const startedMs = nowMs;
    failover.call("request", { changing }, (outcome) => outcomes.push(outcome));
    while (timers.size > 0) {
      const next = [...timers].reduce((a, b) => (b.atMs < a.atMs ? b : a));
      timers.delete(next);
      nowMs = next.atMs;
      next.action();
    }
    expect(outcomes).toHaveLength(1);
    const [outcome] = outcomes;
    return { result: outcome!.ok ? outcome!.value : outcome!.error, seconds: Math.floor((nowMs - startedMs) / 1000) };
  }
  return { call, tries };
}

test("a call keeps one key through a lost reply, a restart and a slow load; the next has a new one", () => {
  const { call, tries } = world({
    a: (ms) => (ms < 5 ? "cut" : ms < 9_000 ? "down" : ms < 11_000 ? "busy" : "answer"),
  });
  expect(call()).toEqual({ result: "a", seconds: 11 });
  expect(new Set(tries.map((each) => each.key))).toEqual(new Set(["key-1"]));
  call();
  expect(tries.at(-1)!.key).toBe("key-2");
});

test("it rides out a failover of two leases", () => {
  const { call } = world({ a: () => "down", b: (ms) => (ms < 6_000 ? "busy" : "answer") });
  expect(call()).toEqual({ result: "b", seconds: 6 });
});

test("it moves on from servers that hang, and stays with the one that answered", () => {
  const { call, tries } = world({ a: () => "hang", b: () => "hang", c: () => "hang", d: () => "answer" });
  expect(call(false)).toEqual({ result: "d", seconds: 9 });
  expect(call(false)).toEqual({ result: "d", seconds: 0 });
  expect(tries.every((each) => each.key === null)).toBe(true);
});

test("a refusal is not repeated", () => {
  const { call, tries } = world({ a: () => "refuse", b: () => "answer" });
  expect(call().result).toMatchObject({ code: "forbidden", mayHaveTakenEffect: false });
  expect(tries).toHaveLength(1);
});

test("a refusal says nothing of an earlier try, which may yet arrive", () => {
  const refusedAfter = (first: Behaviour) => world({ a: () => first, b: () => "refuse" }).call().result;
  expect(refusedAfter("hang")).toMatchObject({ code: "forbidden", mayHaveTakenEffect: true });
  expect(refusedAfter("busy")).toMatchObject({ code: "forbidden", mayHaveTakenEffect: true });
  expect(refusedAfter("down")).toMatchObject({ code: "forbidden", mayHaveTakenEffect: false });
});

test.each([
  ["down", true, UnreachableError, false, 3],
  ["cut", true, UnreachableError, true, 15],
  ["cut", false, UnreachableError, false, 7],
  ["hang", true, UnreachableError, true, 21],
  ["busy", true, RefusedError, true, 7],
  ["busy", false, RefusedError, false, 7],
] as const)("giving up on a server that is %s (changing: %s)", (behaviour, changing, kind, inDoubt, seconds) => {
  const outcome = world({ a: () => behaviour }).call(changing);
  expect(outcome.result).toBeInstanceOf(kind);
  expect(outcome).toMatchObject({ result: { mayHaveTakenEffect: inDoubt }, seconds });
});
