import { readFileSync } from "node:fs";
import { expect } from "vitest";
import type { TestCluster } from "../support/cluster.ts";
import { isAlive } from "../support/pids.ts";
import {
  attemptsOf,
  expectIdle,
  HOUR_MS,
  inMs,
  nodeReaches,
  outcome,
  range,
  story,
  submit,
} from "../support/stories.ts";

/** Faults that recur in other schedulers when work is stopped. */

/** Each brings a new job to one state, in which it is then cancelled. */
const ODD_MOMENTS: Record<string, (c: TestCluster) => Promise<number>> = {
  "before its start time": (c) => submit(c.admin, { command: ["true"], startAt: inMs(HOUR_MS) }),
  "with no node to fit it": (c) => submit(c.admin, { command: ["true"], on: { site: "nowhere" } }),
  "as it is placed": (c) => submit(c.admin, { command: ["sleep", "600"], gpus: 1, resources: { licence: 1 } }),
  "as it exits": (c) => submit(c.admin, { command: ["true"], memory: 2 ** 28 }),
  "as it is retried": (c) => submit(c.admin, { command: ["false"], retries: 1000 }),
  "as its gang is placed": (c) => submit(c.admin, { command: ["sleep", "600"], nodes: 2 }),
  "in mid-array": async (c) => {
    const job = await submit(c.admin, { command: c.evidence.command(), array: "1-1000", maxParallel: 2 });
    await c.evidence.started(job, 3);
    return job;
  },
  suspended: async (c) => {
    const job = await submit(c.admin, { command: ["sleep", "600"], array: "1-3", maxParallel: 1 });
    return (await c.admin.suspend(job)).id;
  },
  stopping: async (c) => {
    const command = c.evidence.command("trap '' TERM; open deaf-$BERTH_JOB_ID; wait_for ever");
    const job = await submit(c.admin, { command, stopGraceMs: 100 });
    await c.evidence.opened(`deaf-${job}`);
    await c.admin.cancel(job);
    return job;
  },
  ended: async (c) => (await c.admin.wait(await submit(c.admin, { command: ["true"] }))).id,
};

const node = { cpus: 3, memory: "1G", gpus: 1, resource: ["licence=1"] };

story(
  "200 cancels at odd moments return all capacity and quota (dstack 2068, Argo 4632, yunikorn-core 1147)",
  { agents: { n1: node, n2: node } },
  async (c) => {
    const quotas = { max: { cpus: 6 }, maxApplications: 4, limits: [{ users: ["*"], max: { cpus: 6 } }] };
    await c.admin.applyQueues({ root: { name: "root", queues: [{ name: "default", ...quotas }] } });

    const cancelTwenty = async ([moment, reach]: [string, (c: TestCluster) => Promise<number>]) => {
      for (const _ of range(1, 20)) {
        const job = await reach(c);
        await c.admin.cancel(job);
        expect(await outcome(c.admin, job), moment).toBeOneOf(["cancelled", "succeeded"]);
      }
    };
    await Promise.all(Object.entries(ODD_MOMENTS).map(cancelTwenty));

    await expectIdle(c);
    expect(await c.admin.queues()).toMatchObject([{ runningApplications: 0 }, { runningApplications: 0 }]);
    const everything = { nodes: 2, cpus: 3, memory: 2 ** 30, gpus: 1, resources: { licence: 1 } };
    const earlier = c.evidence.runs().filter((run) => run.endMs === null);
    expect(earlier.filter((run) => isAlive(run.pid))).toEqual([]);
    expect(await outcome(c.admin, await submit(c.admin, { command: ["true"], ...everything }))).toBe("succeeded");
  },
);

story("a cancel is not recorded until it is confirmed or lost (dstack 1551)", { nodeTimeout: "8s" }, async (c) => {
  const link = await c.relay();
  await c.addAgent("n1", { server: link.url });
  const cancelWhileCutOff = async () => {
    const job = await submit(c.admin, { command: c.evidence.held("ever"), cpus: 2 });
    const [{ pid }] = await c.evidence.started(job);
    link.cut();
    await nodeReaches(c, "n1", "disconnected");
    await c.admin.cancel(job);
    expect(await c.admin.job(job)).toMatchObject({ state: "stopping" });
    expect(await c.node("n1")).toMatchObject({ used: { cpus: 2 } });
    expect(isAlive(pid)).toBe(true);
    return { job, pid };
  };

  const confirmed = await cancelWhileCutOff();
  link.mend();
  expect(await outcome(c.admin, confirmed.job)).toBe("cancelled");
  expect(await attemptsOf(c.admin, confirmed.job)).toMatchObject([{ state: "cancelled" }]);
  expect(isAlive(confirmed.pid)).toBe(false);

  const unconfirmed = await cancelWhileCutOff();
  expect(await outcome(c.admin, unconfirmed.job)).toBe("cancelled");
  expect(await attemptsOf(c.admin, unconfirmed.job)).toMatchObject([{ state: "lost" }]);
  link.mend();
  await nodeReaches(c, "n1", "ready");
  expect(isAlive(unconfirmed.pid)).toBe(false);
});

story("children are gone before their task's CPUs are reused (HyperQueue 461)", { agents: { n1: {} } }, async (c) => {
  for (const ending of ["cancelled", "succeeded"]) {
    const pids = c.sandbox.path(`${ending}.pids`);
    const command = c.evidence.command(`trap '' TERM
      sleep 600 & echo $! >> ${pids}
      setsid sleep 600 & echo $! >> ${pids}
      (setsid sleep 600 >/dev/null 2>&1 & echo $! >> ${pids})
      trap - TERM; open forked-${ending}; wait_for ${ending}`);
    const parent = await submit(c.admin, { command, cpus: 2, stopGraceMs: 300 });
    await c.evidence.opened(`forked-${ending}`);
    const children = readFileSync(pids, "utf8").trim().split("\n").map(Number);
    expect(children.filter(isAlive)).toHaveLength(3);
    const next = await submit(c.admin, { command: c.evidence.command(`gone ${children.join(" ")}`), cpus: 2 });

    if (ending === "cancelled") await c.admin.cancel(parent);
    else c.evidence.open(ending);

    expect(await outcome(c.admin, parent)).toBe(ending);
    expect(await outcome(c.admin, next)).toBe("succeeded");
  }
});

story(
  "a drained task that exits 0 is requeued, and its dependants wait (Nomad 3691)",
  { agents: { n1: {} } },
  async (c) => {
    const command = c.evidence.command("trap 'exit 0' TERM; open ready; wait_for finish");
    const job = await submit(c.admin, { command });
    const dependant = await submit(c.admin, { command: c.evidence.command(), after: [job] });
    await c.evidence.opened("ready");

    expect(await c.berth("node", "drain", "--force", "n1")).toMatchObject({ code: 0 });
    await nodeReaches(c, "n1", "drained");
    expect(await c.admin.job(job)).toMatchObject({
      state: "pending",
      tasks: [{ attempts: [{ exitCode: 0, reason: "drain" }] }],
    });

    await c.addAgent("n2");
    await c.evidence.started(job, 2);
    expect(await c.admin.why(dependant)).toMatchObject({ code: "dependency" });
    c.evidence.open("finish");
    expect(await outcome(c.admin, dependant)).toBe("succeeded");
    expect(c.evidence.runs().map((run) => run.job)).toEqual([job, job, dependant]);
  },
);
