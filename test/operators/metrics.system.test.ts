import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { QueueView } from "../../src/model/wire/views.ts";
import { clusterGauges } from "../../src/server/metrics/cluster-gauges.ts";
import { needs } from "../support/needs.ts";
import type { TestServer } from "../support/server.ts";
import { needsPostgres, outcome, range, reaches, story, submit, usePostgres } from "../support/stories.ts";
import { until } from "../support/until.ts";

const tokenOf = (server: TestServer) => readFileSync(join(server.dataDir, "metrics.token"), "utf8").trim();

function get(server: TestServer, token: string, path = "/metrics"): Promise<Response> {
  return fetch(server.url + path, { headers: { authorization: `Bearer ${token}` } });
}

/** The samples, by name and labels, of a text of which promtool has no complaint. */
function accepted(text: string): Record<string, number> {
  const { status, stdout, stderr } = spawnSync("promtool", ["check", "metrics"], { input: text, encoding: "utf8" });
  expect({ status, said: stdout + stderr }).toEqual({ status: 0, said: "" });
  return Object.fromEntries([...text.matchAll(/^berth_(.*) (\S+)$/gm)].map(([, key, value]) => [key, Number(value)]));
}

async function scrape(server: TestServer, token = tokenOf(server)): Promise<Record<string, number>> {
  const response = await get(server, token);
  expect(response.headers.get("content-type")).toMatch(/^text\/plain; version=0.0.4/);
  return accepted(await response.text());
}

describe.runIf(needs("promtool", "apt-get install prometheus"))("/metrics", () => {
  story("follows jobs from before the first scrape to their end", { agents: { n1: { cpus: 2 } } }, async (cluster) => {
    const { admin, server } = cluster;
    const long = await submit(admin, { command: ["sleep", "600"], array: "1-5", cpus: 1 });
    await reaches(admin, long, "running");
    expect(await scrape(server)).toMatchObject({
      'role{role="leader"}': 1,
      'nodes{state="ready"}': 1,
      'cluster_capacity{resource="cpus"}': 2,
      'cluster_used{resource="cpus"}': 2,
      'queue_used{queue="root.default",resource="cpus"}': 2,
      'queue_tasks{queue="root.default",state="pending"}': 3,
      'queue_tasks{queue="root",state="running"}': 2,
    });

    const failing = await submit(admin, { command: ["false"], cpus: 1 });
    const busy = await scrape(server);
    expect(busy).toMatchObject({
      'queue_jobs{queue="root",state="pending"}': 1,
      'queue_jobs{queue="root",state="running"}': 1,
      'queue_tasks{queue="root",state="pending"}': 4,
    });
    expect(busy['queue_longest_wait_seconds{queue="root"}']).toBeGreaterThan(0);

    await admin.cancel(long);
    expect([await outcome(admin, long), await outcome(admin, failing)]).toEqual(["cancelled", "failed"]);
    const { submittedAt, startedAt } = await admin.job(failing);
    const idle = await scrape(server);
    expect(idle).toMatchObject({
      'queue_jobs{queue="root",state="running"}': 0,
      'queue_tasks{queue="root",state="pending"}': 0,
      'queue_longest_wait_seconds{queue="root"}': 0,
      'cluster_used{resource="cpus"}': 0,
      'attempts_ended_total{state="cancelled"}': 2,
      'attempts_ended_total{state="failed"}': 1,
      job_wait_seconds_count: 1,
      job_wait_seconds_sum: (Date.parse(startedAt!) - Date.parse(submittedAt)) / 1000,
    });
    expect(idle.commit_duration_seconds_sum).toBeGreaterThan(0);
    expect(idle.pass_duration_seconds_count).toBeGreaterThan(idle.commit_duration_seconds_count!);

    expect((await fetch(`${server.url}/metrics`)).status).toBe(401);
    expect((await get(server, cluster.adminToken)).status).toBe(401);
    expect((await get(server, tokenOf(server), "/v1/nodes")).status).toBe(401);
  });

  describe.runIf(needsPostgres())("of two servers", () => {
    const postgres = usePostgres();
    const plan = async () => ({ servers: 2, lease: "15s", database: await postgres().createDatabase() });

    story("tells of the cluster only on the one that leads", plan, async (cluster) => {
      const leader = await cluster.leader();
      const standby = cluster.servers.find((server) => server !== leader)!;
      await submit(cluster.admin, { command: ["true"] });
      const pending = 'queue_tasks{queue="root",state="pending"}';
      const [led, stoodBy] = [await scrape(leader), await scrape(standby, tokenOf(leader))];
      expect(led[pending]).toBe(1);
      expect(stoodBy).toMatchObject({ 'role{role="leader"}': 0, 'role{role="standby"}': 1 });
      expect(stoodBy[pending]).toBeUndefined();

      await leader.stop();
      await until(async () => (await standby.role()) === "leader");
      const after = await scrape(standby);
      expect(after).toMatchObject({ 'role{role="leader"}': 1, 'role{role="standby"}': 0, [pending]: 1 });
      expect(after.epoch).toBeGreaterThan(led.epoch!);
    });
  });

  test("names 200 queues at most, and counts the rest in their parents", async () => {
    const queue = (name: string, parent: string | null) =>
      ({ name, parent, used: {}, guaranteed: {}, max: { gpus: 4, licence: 1 } }) as unknown as QueueView;
    const queues = [queue("root", null), ...range(1, 300).map((n) => queue(`root.a"\\${n}`, "root"))];
    const job = { state: "pending", pending: 2, running: 0, waitingSinceMs: 1000 } as const;
    const jobs = queues.slice(1).map(({ name }) => ({ ...job, queue: name }));
    const sample = { epoch: 1, nowMs: 4000, nodes: [], queues, jobs, retained: { uploading: 0, all: 0 } };
    const samples = accepted(await clusterGauges(sample).metrics());
    expect(Object.keys(samples).filter((key) => key.startsWith("queue_max"))).toHaveLength(200);
    expect(samples).toMatchObject({
      queues_omitted: 101,
      'queue_tasks{queue="root",state="pending"}': 600,
      'queue_longest_wait_seconds{queue="root"}': 3,
      'queue_max{queue="root",resource="gpus"}': 4,
    });
  });
});
