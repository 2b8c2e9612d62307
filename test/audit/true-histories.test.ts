import fc from "fast-check";
import { expect, test } from "vitest";
import { scenario, T0 } from "../core/scenario.ts";
import { call, run, workflowOf } from "../core/workflow-story.ts";
import { auditInMemory, historyOf, stored } from "./recording.ts";

const NODES = ["n1", "n2", "n3"];
const USERS = ["admin", "a", "b"];

/** Anything that people, tasks and machines may do to a cluster. Many requests are refused, which is fine. */
function wander(choices: fc.Stream<number>, steps: number) {
  const pick = (...options) => options[choices.next().value % options.length];
  const c = scenario()
    .user("a", { groups: ["lab", "staff"] })
    .user("b", { groups: ["lab"] });
  const size = () => ({ cpus: pick(2, 4, 4), gpus: pick(0, 2, 2), blocks: pick(undefined, undefined, 1, 2) });
  for (const node of NODES) c.join(node, size());
  const jobs = [];
  const job = () => pick(...jobs.slice(-8), 1);
  const name = () => pick("r1", "r2", "r3");
  const caps = () => pick({}, { max: { cpus: pick(2, 3, 6) } }, { max: { gpus: 2 } }, { maxApplications: pick(1, 2) });
  const queue = (name) => ({
    name,
    ...caps(),
    guaranteed: pick(undefined, { cpus: 2 }),
    limits: [pick("a", "*")].flatMap((user) => [
      { users: [user], ...caps() },
      { groups: [pick("lab", "*")], ...caps() },
    ]),
  });
  const submit = () => {
    const result = c.trySubmit(pick(...USERS), {
      ...pick(
        {},
        { array: 4, maxFailures: pick(undefined, 1) },
        { array: 5, maxParallel: 2 },
        { nodes: 2 },
        { nodes: 3, stopWhen: "master-done" },
      ),
      ...pick({}, {}, { cpus: 2 }, { gpus: 1 }, { exclusive: true }),
      ...pick({}, { preemptible: true }, { atMostOnce: pick(true, false), reservation: pick(undefined, name()) }),
      ...pick({}, {}, { requeueOnTimeout: true, atMostOnce: false }),
      retries: pick(0, 1),
      ...pick({}, {}, {}, { after: [job()] }, { afterAny: [job()] }),
      app: pick(undefined, undefined, "app"),
      time: pick(undefined, "1m", "20m"),
      queue: pick(undefined, "other"),
    });
    if (result.ok) jobs.push(result.value.job.id);
  };
  const make = () => {
    const retry = { on: ["Failed"], limit: "1" };
    const main = { graph: [call("a"), call("b", { depends: "a", loop: { items: [1, 2] } })], retry };
    const workflow = workflowOf(main, { work: run("true", { retry }) }, { onExit: { template: "work" } });
    const schedule = { cron: ["*/10 * * * *"], overlap: pick("skip", "replace") };
    const verified = { array: 3, verify: 2, verifyShare: pick(1, 0.3), retries: pick(0, 1) };
    const result = c.trySubmit("b", { ...pick({ workflow }, verified), ...pick({}, {}, { name: "timed", schedule }) });
    if (result.ok) jobs.push(result.value.job.id);
  };
  const exit = () => {
    const process = pick(...c.running(), undefined);
    const cleared = process?.stopBy && process.stopBy.termAtMs <= c.nowMs;
    if (process) c.exit(process, pick(0, 0, 1), cleared ? "cleared" : pick(undefined, undefined, "exited", "timeout"));
  };
  const serve = () => {
    const replicas = pick(1, 2);
    const service = {
      port: pick("auto", 8000),
      replicas: { min: replicas, max: replicas },
      rollout: pick("surge", "replace"),
    };
    const result = c.trySubmit("a", {
      name: pick("web", "api"),
      command: [pick("v1", "v2")],
      cpus: pick(0.5, 1),
      service,
    });
    if (result.ok) jobs.push(result.value.job.id);
  };
  const provide = () => {
    const sizes = { min: 0, target: pick(0, 1), max: 2, idleMs: 60_000, joinTimeoutMs: 600_000 };
    const spec = {
      kind: "elastic",
      provider: { type: "local" },
      ...sizes,
      blocks: "shared",
      labels: {},
      resources: {},
    };
    c.try("admin", { type: pick("applyFleet", "applyFleet", "removeFleet"), name: "cloud", spec });
    for (const { name, state } of c.cluster.fleets()[0]?.nodes ?? []) {
      if (state === "joining") c.join(name, { cpus: 2, fleet: "cloud" });
      if (state === "destroying") c.observe({ type: "instance-gone", name });
    }
  };
  const soon = (...minutes) => minutes.map((count) => c.nowMs + count * 60_000);
  const actions = [
    ...[submit, submit, submit, exit, exit, exit, exit, () => c.obey()],
    () => c.wait(pick("1s", "40s", "5m", "11m")),
    () => pick(serve, provide)(),
    make,
    () =>
      c.health(
        c.running().filter(({ port }) => port !== null),
        pick(true, true, false),
      ),
    () => c.skip(pick("1s", "10m")),
    () => c.try("admin", { type: "cancel", jobs: [job()], tasks: pick(null, [[2, 3, 1]]) }),
    () => c.try("admin", { type: "retry", job: job(), tasks: pick(null, null, [[1, 2, 1]]) }),
    () =>
      c.try("admin", {
        type: "change",
        job: job(),
        terms: pick(
          { queue: pick("default", "other") },
          { timeLimitMs: pick(2, 8, 30) * 60_000 },
          { maxParallel: pick(1, 3, null) },
          { maxFailures: pick(1, 3, null) },
        ),
      }),
    () => c.try("admin", { type: pick("suspend", "resume", "resume"), job: job() }),
    () =>
      c.try("admin", {
        type: pick("drainNode", "undrainNode", "undrainNode", "removeNode"),
        node: pick(...NODES),
        force: pick(true, false),
      }),
    () =>
      c.try("admin", {
        type: "applyQueues",
        config: { root: { name: "root", queues: [queue("default"), queue("other")] } },
      }),
    () => c.try("admin", { type: pick("bind", "bind", "unbind"), name: name(), jobs: [job()] }),
    () =>
      c.tryReserve(name(), {
        ...pick({}, { nodes: 2 }, { part: { cpus: 1 } }, { part: { cpus: 2 } }),
        start: "now",
        openings: pick("now", "earliest", soon(5), soon(10, 20, 40)),
        duration: pick("2m", "10m"),
        users: ["a", "b"],
        preempt: pick(true, false),
        removeOnIdle: pick(true, false, false),
      }),
    () =>
      pick(
        () => c.try("admin", { type: "cancelReservation", name: name() }),
        () =>
          c.try("admin", { type: "changeReservation", name: name(), terms: { durationMs: 300_000 }, preempt: true }),
        () => c.restart(pick(undefined, undefined, `restored ${c.events.length}`)),
        () => c.cut(pick(...NODES)).wait("1m"),
      )(),
    () => c.join(pick(...NODES), size()),
  ];
  for (let step = 0; step < steps; step++) pick(...actions)();
  return c;
}

const choices = fc.noShrink(fc.infiniteStream(fc.noBias(fc.nat())));
const scale = Number(process.env.BERTH_TEST_SCALE ?? 1);

test("whatever the core decides passes", async () => {
  const endings = new Set();
  const property = fc.asyncProperty(choices, async (stream) => {
    const history = historyOf(wander(stream, 300));
    expect((await auditInMemory(history)).violations).toEqual([]);
    for (const { reason } of history.attempts) endings.add(reason);
  });
  await fc.assert(property, { seed: scale, numRuns: 40 * scale });
  expect([...endings]).toEqual(
    expect.arrayContaining([
      "exit",
      "lost",
      "cancel",
      "gang",
      "drain",
      "preemption",
      "reservation",
      "retired",
      "unhealthy",
    ]),
  );
});

test("it passes in a real store too, before pruning and at each stage of it", async () => {
  let prunedJobs = 0;
  const property = fc.asyncProperty(choices, async (stream) => {
    const c = wander(stream, 300);
    const store = await stored(historyOf(c));
    const whole = await store.audit();
    expect(whole.violations).toEqual([]);
    for (const share of [0.2, 0.4, 0.6, 0.8, 1.1]) {
      for (let more = true; more; ) {
        more = await store.prune(Math.round(T0 + share * (c.nowMs - T0)));
        expect((await store.audit()).violations).toEqual([]);
      }
    }
    prunedJobs += whole.checked.jobs - (await store.audit()).checked.jobs;
    await store.close();
  });
  await fc.assert(property, { seed: scale, numRuns: 4 * scale });
  expect(prunedJobs).toBeGreaterThan(10);
});
