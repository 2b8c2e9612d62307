import { afterAll, beforeAll, expect, test } from "vitest";
import type { Berth, JobRef, JobSpec } from "../../src/client/index.ts";
import { type ClusterPlan, TestCluster } from "./cluster.ts";
import { needsThat } from "./needs.ts";
import { findPostgres, INSTALL_POSTGRES, type Postgres, startPostgres } from "./postgres.ts";
import type { Outcome } from "./sandbox.ts";
import { until } from "./until.ts";

/**
 * A test on a cluster of its own. Afterwards `berth audit` must pass, so the story must leave a server running.
 * A failure shows the daemons' logs.
 */
export function story(
  name: string,
  plan: ClusterPlan | (() => Promise<ClusterPlan>),
  tell: (cluster: TestCluster) => Promise<void>,
  options: { timeout?: number } = {},
): void {
  test(name, options, async ({ onTestFinished, task }) => {
    const cluster = new TestCluster();
    onTestFinished(async () => {
      if (task.result?.state === "fail") console.error(cluster.logs());
      await cluster.destroy();
    });
    await cluster.start(typeof plan === "function" ? await plan() : plan);
    await tell(cluster);
    const audit = await cluster.berth("audit");
    expect(audit.code, `berth audit: ${audit.stdout}${audit.stderr}`).toBe(0);
  });
}

export function needsPostgres(): boolean {
  return needsThat(findPostgres() !== undefined, `PostgreSQL. Install it with: ${INSTALL_POSTGRES}`);
}

/** One PostgreSQL for the enclosing suite. */
export function usePostgres(): () => Postgres {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres?.stop());
  return () => postgres;
}

export async function submit(client: Berth, spec: JobSpec): Promise<number> {
  return (await client.submit(spec)).job.id;
}

/** Waits for a job to end, and returns its state. */
export async function outcome(client: Berth, job: JobRef, timeoutMs = 200_000): Promise<string> {
  // Made before the wait, so that its stack names the line of the test.
  const overdue = new Error(`Waited ${timeoutMs} ms in vain for job ${job} to end`);
  const signal = AbortSignal.timeout(timeoutMs);
  try {
    return (await client.wait(job, { signal })).state;
  } catch (error) {
    if (!signal.aborted) throw error;
    overdue.message += `: ${await client.why(job).then(JSON.stringify, String)}`;
    throw overdue;
  }
}

export async function reaches(client: Berth, job: JobRef, state: string): Promise<void> {
  await until(async () => (await client.job(job, { tasks: 0 })).state === state, { what: `job ${job} to be ${state}` });
}

export async function nodeReaches(cluster: TestCluster, node: string, state: string): Promise<void> {
  await until(async () => (await cluster.node(node))?.state === state, { what: `${node} to be ${state}` });
}

/** The attempts of each task in turn. */
export async function attemptsOf(client: Berth, job: JobRef) {
  return (await client.job(job, { tasks: 10_000 })).tasks.flatMap((task) => task.attempts);
}

export async function attemptStates(client: Berth, job: JobRef): Promise<string[]> {
  return (await attemptsOf(client, job)).map((attempt) => attempt.state);
}

/** What an ended job printed, by task index. */
export async function outputOf(client: Berth, job: JobRef): Promise<Map<number, { stdout: string; stderr: string }>> {
  const output = new Map<number, { stdout: string; stderr: string }>();
  for await (const frame of client.follow(job, { output: true })) {
    if (frame.type !== "output") continue;
    const streams = output.get(frame.index) ?? { stdout: "", stderr: "" };
    streams[frame.stream] += Buffer.from(frame.data, "base64").toString();
    output.set(frame.index, streams);
  }
  return output;
}

/** No node and no queue has anything in use. */
export async function expectIdle(cluster: TestCluster): Promise<void> {
  const holders = [...(await cluster.admin.nodes()), ...(await cluster.admin.queues())];
  expect(holders.filter(({ used }) => Object.values(used).some((amount) => amount !== 0))).toEqual([]);
}

export function range(first: number, last: number): number[] {
  return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
}

/** The command failed with that exit code and a message for people, which is to say without a stack trace. */
export function expectClearError(result: Outcome, code: number, message: RegExp): void {
  expect(result).toMatchObject({ code, stderr: expect.stringMatching(message) });
  expect(result.stderr).not.toMatch(/\bat .*:\d+:\d+/);
}

export async function eventsOf(client: Berth, type: string) {
  return (await client.events({ after: 0, limit: 10_000 })).filter((event) => event.type === type);
}

export function inMs(delayMs: number): string {
  return new Date(Date.now() + delayMs).toISOString();
}

export const HOUR_MS = 3_600_000;
