import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { isAlive } from "../support/pids.ts";
import {
  attemptsOf,
  eventsOf,
  expectClearError,
  HOUR_MS,
  inMs,
  outcome,
  reaches,
  story,
  submit,
} from "../support/stories.ts";
import { until, untilInstant } from "../support/until.ts";

story("work is gone when the window opens, even with the server away", { agents: { n1: { cpus: 3 } } }, async (c) => {
  const lastBeat = c.sandbox.path("beat");
  const command = c.evidence.command(`(( BERTH_RESTART_COUNT == 0 )) || exit 0
    trap '' TERM; while :; do echo $EPOCHREALTIME 1<> ${lastBeat}; open beating; sleep 0.02; done`);
  const stubborn = await submit(c.admin, { command, stopGraceMs: HOUR_MS });
  const [run] = await c.evidence.started(stubborn);
  await c.evidence.opened("beating");

  const start = inMs(6000);
  await c.admin.reserve({ name: "demo", start, durationMs: HOUR_MS, hosts: ["n1"], preempt: true });
  const bound = await submit(c.admin, { command: c.evidence.command(), reservation: "demo", cpus: 3 });
  // Orders arrive in sequence, so once this has run the node has heard of the reservation.
  await c.admin.wait(await submit(c.admin, { command: ["true"], timeLimitMs: 1000, stopGraceMs: 0 }));
  await Promise.all([c.server.kill(), c.agent("n1").kill()]);
  expect(isAlive(run.pid)).toBe(true);

  await untilInstant(Date.parse(start));
  await until(() => !isAlive(run.pid));
  expect(Number(readFileSync(lastBeat, "utf8")) * 1000).toBeLessThan(Date.parse(start));

  await Promise.all([c.server.start(), c.agent("n1").start()]);
  expect(await outcome(c.admin, bound)).toBe("succeeded");
  await c.admin.cancelReservation("demo");
  expect(await outcome(c.admin, stubborn)).toBe("succeeded");
  expect(await attemptsOf(c.admin, stubborn)).toMatchObject([{ reason: "reservation" }, { state: "succeeded" }]);
});

story("a refusal names what is in the way, and when would work", { agents: { n1: {} } }, async (c) => {
  const job = await submit(c.admin, { name: "long", command: c.evidence.held(), timeLimitMs: HOUR_MS });
  await c.evidence.started(job);
  const reserve = (start: string) =>
    c.berth("reserve", "--name", "demo", "--start", start, "--duration", "1h", "--nodes", "1", "--json");

  expectClearError(await reserve("+2m"), 1, new RegExp(`job ${job}\\b.*earliest`, "is"));
  expect(await c.admin.reservations()).toEqual([]);

  const granted = JSON.parse((await reserve("earliest")).stdout);
  expect(Date.parse(granted.start) - c.evidence.runs(job)[0]!.startMs).toBeCloseTo(HOUR_MS, -5);
  await expect(c.admin.changeReservation("demo", { start: inMs(120_000) })).rejects.toMatchObject({ code: "conflict" });
  expect(await c.admin.reservations()).toEqual([granted]);

  const tooLong = await c.berth("submit", "--time", "2h", "--", ...c.evidence.command());
  expect(tooLong.stderr).toMatch(/--time/);
  expect(await c.admin.why(Number(tooLong.stdout))).toMatchObject({ code: "reserved" });
  expect(await c.berth("run", "--time", "10m", "--", "true")).toMatchObject({ code: 0 });
});

story("bound jobs wait for the window, and become ordinary at its end", { agents: { n1: {} } }, async (c) => {
  const [ada, bob] = [await c.addUser("ada"), await c.addUser("bob")];
  await c.admin.reserve({ name: "demo", start: inMs(HOUR_MS), durationMs: HOUR_MS, nodes: 1, users: ["ada"] });
  const first = await submit(ada, { command: c.evidence.held(), reservation: "demo", cpus: 2 });
  const second = await submit(ada, { command: c.evidence.command(), reservation: "demo", cpus: 2 });
  expect(await ada.why(first)).toMatchObject({ code: "window" });
  await expect(bob.submit({ command: ["true"], reservation: "demo" })).rejects.toMatchObject({ code: "forbidden" });
  await expect(ada.submit({ command: ["true"], reservation: "demo", cpus: 3 })).rejects.toThrow(/demo/);

  const { start } = await c.admin.changeReservation("demo", { start: inMs(2000), durationMs: 2000 });
  const [run] = await c.evidence.started(first);
  expect(run.startMs).toBeGreaterThanOrEqual(Date.parse(start));

  await until(async () => (await c.admin.reservations({ all: true }))[0]?.state === "ended");
  expect(await ada.job(second)).toMatchObject({ state: "pending", reservation: null });
  c.evidence.open();
  for (const job of [first, second]) expect(await outcome(ada, job)).toBe("succeeded");
  expect(c.evidence.runs()).toHaveLength(2);
});

story(
  "a reserved node that is drained or lost is replaced, or else missed aloud",
  { agents: { n1: {}, n2: {} }, nodeTimeout: "5s" },
  async (c) => {
    const reservation = async () => (await c.admin.reservations())[0]!;
    const { nodes } = await c.admin.reserve({ name: "demo", start: "now", durationMs: HOUR_MS, nodes: 1 });
    const spare = nodes[0] === "n1" ? "n2" : "n1";

    await c.admin.drainNode(nodes[0]!);
    expect(await reservation()).toMatchObject({ nodes: [spare], degraded: false });

    await c.agent(spare).killNode();
    await until(async () => (await reservation()).degraded);
    expect(await eventsOf(c.admin, "reservation.degraded")).toHaveLength(1);
    const bound = await submit(c.admin, { command: c.evidence.command(), reservation: "demo" });

    await c.addAgent("n3");
    await reaches(c.admin, bound, "succeeded");
    expect(await reservation()).toMatchObject({ nodes: ["n3"], degraded: false });
    expect(c.evidence.runs()).toMatchObject([{ node: "n3" }]);
  },
);
