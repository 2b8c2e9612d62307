import { describe, expect, test } from "vitest";
import { at, ms, scenario, T0 } from "./scenario.ts";

const one = () => scenario().join("n1", { cpus: 4 });
const view = (c, name = "r") => c.cluster.reservations().find((reservation) => reservation.name === name);
const change = (c, terms, by = "admin") => c.try(by, { type: "changeReservation", name: "r", terms, preempt: false });
const types = (c) => c.events.map(({ type }) => type).filter((type) => type.startsWith("reservation."));

describe("granting", () => {
  test("is refused naming the job in the way and the earliest start, which then works", () => {
    const c = one();
    const job = c.submit("a", { time: "1h" });
    const { message, details } = c.tryReserve("r", { start: "2m" }).refusal;
    expect(message).toContain(`job ${job} (true, of a`);
    expect(details).toEqual({ jobs: [job], reservations: [], earliest: at("3600500ms") });
    expect(c.reserve("r", { start: "earliest" }).start).toBe(details.earliest);
  });

  test("is refused naming the reservation in the way, which not even preempt overrides", () => {
    const c = one();
    c.reserve("first", { start: "1h" });
    expect(c.tryReserve("r", { start: "90m", preempt: true }).refusal.details).toMatchObject({
      reservations: ["first"],
      earliest: at("2h"),
    });
    expect(c.reserve("r", { start: "earliest" }).start).toBe(at("0s"));
  });

  test("with preempt, has the work in the way stopped in time and requeued without a retry", () => {
    const c = one();
    const job = c.submit("a");
    expect(c.tryReserve("r", { start: "2m" }).refusal.message).toContain("without a time limit");
    c.reserve("r", { start: "2m", preempt: true });
    expect(c.running()[0].stopBy).toEqual({ termAtMs: T0 + ms("109500ms"), killAtMs: T0 + ms("119500ms") });
    c.wait("110s").exit(job, 0, "cleared");
    expect(c.why(job)).toMatchObject({ code: "reserved", expectedStart: at("62m") });
    expect(c.wait("1h").wait("10s").state(job)).toBe("running");
  });

  test("packs parts of a node side by side, and leaves the rest to others", () => {
    const c = one();
    c.reserve("r", { start: "now", part: { cpus: 2 } });
    c.reserve("s", { start: "now", part: { cpus: 1 } });
    expect(c.tryReserve("t", { start: "now", part: { cpus: 2 } }).ok).toBe(false);
    const [free, bound] = [{}, { reservation: "r" }].map((spec) => c.submit("admin", { array: 9, ...spec }));
    expect(c.runningBy("id")).toEqual({ [free]: 1, [bound]: 2 });
    expect(c.running().map(({ stopBy }) => stopBy)).toEqual([null, null, null]);
  });

  test("needs an allowance, which bounds nodes and node time", () => {
    const c = one()
      .join("n2")
      .user("b", { allowance: { nodes: 1, nodeTimeMs: ms("90m") } });
    expect(c.tryReserve("r", { by: "a", start: "1h" }).refusal.code).toBe("forbidden");
    expect(c.tryReserve("r", { by: "b", start: "1h", nodes: 2 }).refusal.code).toBe("over_limit");
    expect(c.tryReserve("r", { by: "b", start: "1h", preempt: true }).refusal.code).toBe("forbidden");
    c.reserve("r", { by: "b", start: "1h" });
    expect(c.tryReserve("s", { by: "b", start: "5h" }).refusal.message).toBe(
      "b would have 2h of node time reserved, and is allowed 1h30m",
    );
  });

  test("a refused change leaves the reservation as it was", () => {
    const c = one();
    c.submit("a", { time: "1h" });
    const before = c.reserve("r", { start: "2h" });
    expect(change(c, { openings: [T0 + ms("30m")] }).ok).toBe(false);
    expect(change(c, { durationMs: ms("2h") }, "a").refusal.code).toBe("forbidden");
    expect(view(c)).toEqual(before);
    expect(change(c, { durationMs: ms("2h") }).value.end).toBe(at("4h"));
  });
});

describe("other work beforehand", () => {
  test("starts if its limit ends in time, with its grace cut short, and is otherwise told which limit would do", () => {
    const c = one();
    c.reserve("r", { start: "30m" });
    const { job, warnings } = c.trySubmit("a", { time: "30m" }).value;
    expect(warnings[0]).toContain("--time 29m");
    expect(c.why(job.id).suggestions[0]).toContain("--time 29m");
    c.submit("a", { time: "1799s" });
    expect(c.running()).toMatchObject([{ stopBy: { killAtMs: T0 + ms("1799500ms") } }]);
  });

  test("without a limit starts until an hour before, with a warning, unless it is at-most-once", () => {
    const c = one();
    c.reserve("r", { start: "61m" });
    expect(c.trySubmit("a").value.warnings[0]).toContain("stopped and requeued");
    expect(c.state(c.submit("a", { atMostOnce: true }))).toBe("pending");
    expect(c.state(c.wait("2m").submit("a"))).toBe("pending");
    expect(c.running()).toHaveLength(1);
  });

  test("need not stop once the reservation is cancelled", () => {
    const c = one();
    c.reserve("r", { start: "2h" });
    c.submit("a");
    c.restart().do("admin", { type: "cancelReservation", name: "r" });
    expect(c.running()[0].stopBy).toBeNull();
  });
});

describe("bound jobs", () => {
  test("start as the window opens, outside quotas, and share it fairly", () => {
    const c = one()
      .queues([{ name: "default", max: { cpus: 1 } }])
      .user("a")
      .user("b");
    c.reserve("r", { start: "1h", users: ["a", "b"] });
    const job = c.submit("a", { reservation: "r", array: 9 });
    c.submit("b", { reservation: "r", array: 9 });
    expect(c.restart().wait("3599999ms").why(job)).toMatchObject({ code: "window", expectedStart: at("1h") });
    expect(c.wait("1ms").runningBy("user")).toEqual({ a: 2, b: 2 });
  });

  test("are refused if too large, or not the reservation's people, or it is for maintenance", () => {
    const c = one();
    c.reserve("r", { start: "1h" });
    c.reserve("m", { start: "3h", maintenance: true });
    expect(c.trySubmit("admin", { reservation: "r", cpus: 5 }).refusal.message).toContain("too large");
    expect(c.trySubmit("a", { reservation: "r" }).refusal.code).toBe("forbidden");
    expect(c.trySubmit("admin", { reservation: "m" }).refusal.message).toContain("maintenance");
  });

  test("run on past the end unless another reservation needs them gone, and waiting ones become ordinary", () => {
    const c = one().join("n2", { cpus: 4 });
    c.reserve("r", { start: "now", hosts: ["n1"] });
    const job = c.submit("admin", { reservation: "r", array: 2, cpus: 4 });
    expect(
      c
        .wait("1h")
        .running({ job })
        .map(({ node, stopBy }) => [node, stopBy]),
    ).toEqual([
      ["n1", null],
      ["n2", null],
    ]);
    c.restart().reserve("s", { start: "2h", hosts: ["n1"] });
    expect(c.running({ node: "n1" })[0].stopBy.killAtMs).toBe(T0 + ms("7199500ms"));
  });

  test("can be bound and unbound while they wait", () => {
    const c = one();
    c.reserve("r", { start: "now" });
    const job = c.submit("admin", { array: 9 });
    expect(c.do("admin", { type: "bind", name: "r", jobs: [job] }).jobs).toEqual([job]);
    expect(c.running()).toHaveLength(4);
    c.do("admin", { type: "unbind", name: "r", jobs: [job] });
    expect(c.exit(job).running()).toEqual([]);
  });

  test("end a remove-on-idle reservation when the last has finished", () => {
    const c = one();
    c.reserve("r", { start: "now", removeOnIdle: true });
    const [bound, other] = [c.submit("admin", { reservation: "r" }), c.submit("a")];
    expect(c.wait("5m").exit(bound).state(other)).toBe("running");
    expect(view(c)).toBeUndefined();
  });
});

test("a lost node is replaced by one as large; with none to be had, the reservation is degraded until there is", () => {
  const c = one().join("small");
  c.reserve("r", { start: "1h" });
  c.cut("n1").wait("30s");
  expect(view(c)).toMatchObject({ degraded: true, nodes: ["n1"] });
  expect(view(c.join("n3", { cpus: 4 }))).toMatchObject({ degraded: false, nodes: ["n3"] });
  expect(types(c)).toEqual(["granted", "degraded", "moved", "repaired"].map((type) => `reservation.${type}`));
});

test("a recurring reservation opens once for each window, however many pass while the server is away", () => {
  const c = one();
  const terms = { start: "1h", openings: ["1h", "3h", "5h", "7h"].map((offset) => T0 + ms(offset)) };
  c.reserve("r", terms);
  expect(view(c.wait("1h"))).toMatchObject({ state: "active", windows: 4 });
  expect(view(c.skip("270m").restart())).toMatchObject({ state: "active", start: at("5h"), windows: 2 });
  expect(c.state(c.wait("30m").submit("a", { time: "59m" }))).toBe("running");
  expect(view(c.wait("2h"))).toBeUndefined();
});

test("work without a limit takes a node that is not reserved, if one is as free", () => {
  for (const reserved of ["n1", "n2"]) {
    const c = scenario().join("n1", { cpus: 4 }).join("n2", { cpus: 4 });
    c.reserve("r", { start: "2h", hosts: [reserved] });
    c.submit("a");
    expect(c.running()[0].stopBy).toBeNull();
  }
});

test("a reservation by count prefers a connected node", () => {
  for (const away of ["n1", "n2"]) {
    const c = scenario().join("n1").join("n2").cut(away);
    c.reserve("r", { start: "now" });
    expect(c.state(c.submit("admin", { reservation: "r" }))).toBe("running");
  }
});

test("an allowance of one node at a time is not three at the same time", () => {
  const c = scenario().join("n1").join("n2").join("n3");
  c.user("b", { allowance: { nodes: 1, nodeTimeMs: ms("9h") } });
  c.reserve("r", { by: "b", start: "1h" });
  expect(c.tryReserve("s", { by: "b", start: "1h" }).ok).toBe(false);
});

test("bound at-most-once work is not failed by a later grant without preempt", () => {
  const c = scenario().join("n1");
  c.reserve("r", { start: "now", duration: "1h" });
  c.submit("admin", { reservation: "r", atMostOnce: true, time: "3h" });
  expect(c.tryReserve("s", { start: "2h" }).ok).toBe(false);
});

test("remove-on-idle still waits its minute if the only job was cancelled before the window", () => {
  const c = scenario().join("n1");
  c.reserve("r", { start: "1h", removeOnIdle: true });
  c.cancel(c.submit("admin", { reservation: "r" }));
  expect(c.wait("1h").wait("1s").cluster.reservations()).toHaveLength(1);
});

test("a removed user leaves no reservation behind", () => {
  const c = scenario().join("n1");
  c.user("b", { allowance: { nodes: 1, nodeTimeMs: ms("9h") } });
  c.reserve("r", { by: "b", start: "1h" });
  const removed = c.try("admin", { type: "removeUser", name: "b" });
  expect(removed.refusal.message).toBe("b has reserved r; cancel that first");
});

test("a reservation that is cancelled after a restart, before the node is back, stops nothing", () => {
  const c = scenario().join("n1");
  c.submit("ann");
  c.reserve("r", { start: "1h", preempt: true });
  c.cut("n1").restart().do("admin", { type: "cancelReservation", name: "r" });
  expect(c.attempts(1)[0].stopBy).toBeNull();
});
