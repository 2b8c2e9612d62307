import { setTimeout as sleep } from "node:timers/promises";
import type { TestCluster } from "../test/support/cluster.ts";
import { until } from "../test/support/until.ts";
import { type Benchmark, verify, verifyHistory } from "./benchmark.ts";
import { figure, secondsFor, summary } from "./samples.ts";

/** The default. */
const LEASE_MS = 3000;
const RENEWAL_MS = LEASE_MS / 4;
const REQUESTS_AT_ONCE = 64;
/** More than can run while the benchmark does. */
const SPARE_JOBS = 2000;

/** Separate jobs, not an array, which would be one record to load. */
async function submitJobs(cluster: TestCluster, count: number): Promise<void> {
  const client = cluster.client({ server: (await cluster.leader()).url });
  const command = cluster.evidence.command("sleep 0.2");
  let left = count;
  const submitSome = async (): Promise<void> => {
    while (left-- > 0) await client.submit({ command });
  };
  await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, submitSome));
}

/** By the tasks' own record. One that the dead leader had ordered does not count. */
async function msUntilWorkStarts(cluster: TestCluster, queued: number, delayMs: number): Promise<number> {
  const { admin, evidence } = cluster;
  const [leader, [root], [latest]] = [await cluster.leader(), await admin.queues(), await admin.events({ limit: 1 })];
  verify((root?.jobs ?? 0) >= queued, `only ${root?.jobs} jobs were queued`);
  await sleep(delayMs);
  const killedAtMs = Date.now();
  await leader.kill();
  const successor = await cluster.leader(cluster.servers.filter((server) => server !== leader));
  const client = cluster.client({ server: successor.url });
  const takeover = await until(
    async () => (await client.events({ after: latest?.seq })).find(({ type }) => type === "server.leading"),
    { what: "the takeover to be recorded" },
  );
  const first = await until(() => evidence.runs().find(({ startMs }) => startMs > Date.parse(takeover.at)), {
    what: "a task to start",
  });
  await leader.start();
  return first.startMs - killedAtMs;
}

export const failover: Benchmark = async (lab, quick) => {
  const [queued, repeats] = quick ? [1000, 1] : [100_000, 3];
  const database = await (await lab.postgres()).createDatabase();
  const cluster = await lab.cluster({ servers: 2, database, lease: `${LEASE_MS}ms` });
  const submitted = queued + (quick ? SPARE_JOBS / 10 : SPARE_JOBS);
  const submitSeconds = await secondsFor(() => submitJobs(cluster, submitted));
  await cluster.addAgent("n1", { cpus: 2 });
  await until(() => cluster.evidence.runs().length > 0, { what: "the first task" });

  const leases: number[] = [];
  for (let kill = 0; kill < repeats; kill++) {
    // How much of the lease is left depends on where between two renewals the leader dies.
    leases.push((await msUntilWorkStarts(cluster, queued, (RENEWAL_MS * kill) / repeats)) / LEASE_MS);
  }
  await verifyHistory(cluster);
  const seconds = leases.map((length) => (length * LEASE_MS) / 1000);
  return {
    title: `From the leader's SIGKILL to the next start, with ${figure(queued)} jobs queued`,
    rows: [
      ["", "Seconds", "Lease lengths", "Kills"],
      [`Lease of ${LEASE_MS / 1000} s`, summary(seconds, 2), summary(leases, 2), String(repeats)],
    ],
    notes: [`The jobs were submitted at ${figure(submitted / submitSeconds)} a second, ${REQUESTS_AT_ONCE} at a time.`],
    targets: [{ what: "The slowest failover, in leases", value: Math.max(...leases), bound: "at most", limit: 2 }],
  };
};
