import { expect, onTestFinished } from "vitest";
import { type ClusterPlan, TestCluster } from "../support/cluster.ts";
import { FakeClock } from "../support/fake-clock.ts";
import type { TestServer } from "../support/server.ts";
import { HOUR_MS, inMs, outcome, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";

export const DAY_MS = 24 * HOUR_MS;

/** A cluster whose servers share a fake clock, with a job that has ended and one that is to start tomorrow. */
export async function clusterWithClock(plan: ClusterPlan = {}) {
  const cluster = new TestCluster();
  onTestFinished(({ task }) => {
    if (task.result?.state === "fail") console.error(cluster.logs());
    return cluster.destroy();
  });
  const clock = new FakeClock(cluster.sandbox);
  await cluster.start({ agents: { n1: { cpus: 4 } }, env: clock.env, ...plan });
  const ended = await submit(cluster.admin, { command: ["true"] });
  const tomorrows = await submit(cluster.admin, { command: ["true"], startAt: inMs(DAY_MS) });
  expect(await outcome(cluster.admin, ended)).toBe("succeeded");
  return { cluster, clock, ended, tomorrows };
}

export async function logs(server: TestServer, text: string, times = 1): Promise<void> {
  await until(() => server.log().split(text).length > times, { what: `${server.name} to log "${text}"` });
}

/** Submits a job, and expects it to be dated by that clock. Pruning, if it was due, has had its turn by then. */
export async function expectTime({ admin }: TestCluster, clock: { nowMs(): number } = { nowMs: Date.now }) {
  const beforeMs = clock.nowMs();
  const { submittedAt } = (await admin.submit({ command: ["true"], suspended: true })).job;
  // A time that the boot clock keeps is as coarse as that clock.
  expect(Date.parse(submittedAt)).toBeGreaterThan(beforeMs - 1000);
  expect(Date.parse(submittedAt)).toBeLessThan(clock.nowMs() + 1000);
  await admin.nodes();
}

export async function stateOf({ admin }: TestCluster, job: number): Promise<string> {
  return (await admin.job(job)).state;
}
