import { describe, expect } from "vitest";
import { expectIdle, needsPostgres, outcome, story, submit, usePostgres } from "../support/stories.ts";
import { until, untilInstant } from "../support/until.ts";
import { chain, running, statesOf, stepReaches } from "./flows.ts";

describe.concurrent("a server that goes away", () => {
  story("repeats no finished step and forgets no timer", { agents: { n1: {} } }, async (c) => {
    const { admin, evidence, server } = c;
    const id = await submit(
      admin,
      chain({
        first: running(evidence.command()),
        held: running(evidence.held()),
        rest: { pause: { duration: "2s" } },
        approval: { pause: {} },
        last: running(evidence.command()),
      }),
    );
    await until(() => evidence.runs().length === 2);
    await server.kill();
    evidence.open();
    await server.start();

    const rest = await until(async () =>
      (await admin.steps(id)).find((step) => step.name === "rest" && step.startedAt),
    );
    await server.stop();
    await server.start();
    await stepReaches(admin, id, "approval", "suspended");
    const rested = await stepReaches(admin, id, "rest", "succeeded");
    expect(rested.startedAt).toBe(rest.startedAt);
    expect(Date.parse(rested.endedAt!)).toBeGreaterThanOrEqual(Date.parse(rest.startedAt!) + 2000);
    await expectIdle(c);

    await admin.resume(id);
    expect(await outcome(admin, id)).toBe("succeeded");
    expect(new Set(Object.values(await statesOf(admin, id)))).toEqual(new Set(["succeeded"]));
    const jobs = (await admin.steps(id)).flatMap(({ job }) => job ?? []);
    expect(evidence.runs().map(({ job }) => job)).toEqual(jobs);
    expect(jobs).toHaveLength(3);
  });

  story("makes up for a schedule's missed runs with one", { agents: { n1: {} } }, async (c) => {
    const schedule = { cron: ["@every 1s"], overlap: "allow" as const };
    const id = await submit(c.admin, { name: "tick", command: ["true"], schedule });
    await until(async () => (await c.admin.jobs({ parent: id })).length > 0);
    await c.server.kill();
    const killedMs = Date.now();
    await untilInstant(killedMs + 3000);
    const restartedMs = Date.now();
    await c.server.start();

    const dueTimes = async () =>
      (await c.admin.events({ job: id })).flatMap((event) =>
        event.type === "schedule.fired" ? Number(event.dueAtMs) : [],
      );
    await until(async () => (await dueTimes()).some((dueMs) => dueMs > restartedMs));
    await c.admin.cancel(id);
    const due = await dueTimes();
    expect(due.filter((dueMs) => dueMs > killedMs && dueMs <= restartedMs).length).toBeLessThanOrEqual(1);
    expect(new Set(due).size).toBe(due.length);
    expect(await c.admin.jobs({ parent: id })).toHaveLength(due.length);
  });
});

describe.runIf(needsPostgres())("on PostgreSQL", () => {
  const postgres = usePostgres();
  const plan = async () => ({
    database: await postgres().createDatabase(),
    servers: 2,
    lease: "1s",
    agents: { n1: {} },
  });

  story("another server takes a workflow over, with its steps and its timer", plan, async (c) => {
    const { admin, evidence } = c;
    const leader = await c.leader();
    const steps = {
      first: running(evidence.command()),
      rest: { pause: { duration: "1s" } },
      last: running(evidence.held()),
    };
    const id = await submit(admin, chain(steps));
    await stepReaches(admin, id, "first", "succeeded");
    await leader.kill();
    evidence.open();
    expect(await outcome(admin, id)).toBe("succeeded");
    expect(evidence.runs()).toHaveLength(2);
  });
});
