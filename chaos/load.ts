import { setTimeout as sleep } from "node:timers/promises";
import { Random } from "../sim/engine/random.ts";
import { type Berth, type JobSpec, RefusedError } from "../src/client/index.ts";
import type { TestCluster } from "../test/support/cluster.ts";
import { NODES } from "./testbed.ts";

export const USERS = ["alice", "bob"];
export const CPUS_PER_USER = 8;

/** A job whose submission was answered. */
export interface Acknowledged {
  id: number;
  spec: JobSpec & { name: string };
  /** Its cancellation was answered too, or it depends on a job that did not succeed. */
  cancelled: boolean;
}

interface Window {
  node: string;
  name: string;
  startMs: number;
  endMs: number;
  /** A job with a higher id was submitted after the window had been granted. */
  knownAfterJob: number;
}

/** What the cluster has promised its clients. */
export interface Acknowledgements {
  jobs: Acknowledged[];
  windows: Window[];
}

/** One client that submits some work, follows it to its end and begins again, so that the backlog stays bounded. */
class Client {
  private named = 0;

  constructor(
    private readonly name: string,
    readonly berth: Berth,
    readonly random: Random,
    private readonly cluster: TestCluster,
    readonly promised: Acknowledgements,
  ) {}

  newName(): string {
    return `${this.name}-${++this.named}`;
  }

  /** Its tasks record their ends even when they are told to stop. */
  async submit(spec: JobSpec, script = `sleep 0.${this.random.int(1, 6)} & wait $!`): Promise<Acknowledged> {
    const command = this.cluster.evidence.command(`trap 'exit 143' TERM\n${script}`);
    const named = { name: this.newName(), command, stopGraceMs: 500, ...spec };
    const job = { id: (await this.berth.submit(named)).job.id, spec: named, cancelled: false };
    this.promised.jobs.push(job);
    return job;
  }

  async finish({ id }: Acknowledged): Promise<string> {
    return (await this.berth.wait(id)).state;
  }
}

type Workload = (client: Client) => Promise<unknown>;

const array: Workload = async (client) => {
  const needs = client.random.oneOf<JobSpec>({}, { cpus: 2 }, { gpus: 1 }, { atMostOnce: true }, { preemptible: true });
  return client.finish(await client.submit({ ...needs, array: `1-${client.random.int(2, 12)}` }));
};

const gang: Workload = async (client) =>
  client.finish(await client.submit({ nodes: client.random.int(2, 3), gpus: client.random.int(0, 1) }));

const failingOnce: Workload = async (client) =>
  client.finish(await client.submit({ array: "1-3", retries: 1 }, '[ "$BERTH_RESTART_COUNT" -gt 0 ]'));

const chain: Workload = async (client) => {
  const first = await client.submit({});
  const second = await client.submit({ after: [first.id] });
  second.cancelled = (await client.finish(first)) !== "succeeded";
  return client.finish(second);
};

const cancellation: Workload = async (client) => {
  const job = await client.submit(client.random.oneOf<JobSpec>({ array: "1-3" }, { nodes: 2 }), "sleep 600 & wait $!");
  await sleep(client.random.int(0, 1000));
  await client.berth.cancel(job.id);
  job.cancelled = true;
  return client.finish(job);
};

const reservation: Workload = async (client) => {
  const [name, node] = [client.newName(), client.random.pick(NODES) as string];
  const start = new Date(Date.now() + 1500).toISOString();
  try {
    const granted = await client.berth.reserve({ name, hosts: [node], start, durationMs: 2500, preempt: true });
    const [startMs, endMs] = [Date.parse(granted.start), Date.parse(granted.end)];
    const { id: knownAfterJob } = await client.submit({});
    client.promised.windows.push({ node, name, startMs, endMs, knownAfterJob });
    await client.finish(await client.submit({ array: "1-4", reservation: name }));
    await sleep(Math.max(0, endMs - Date.now()));
  } catch (error) {
    // The node may be lost, or a fault may have outlasted the window.
    if (!(error instanceof RefusedError && ["conflict", "not_found"].includes(error.code))) throw error;
    await sleep(500);
  }
};

async function repeat(workload: Workload, client: Client, stop: AbortSignal): Promise<void> {
  do await workload(client);
  while (!stop.aborted);
}

export async function addUsers(cluster: TestCluster): Promise<Berth[]> {
  const limits = [{ users: USERS, max: { cpus: CPUS_PER_USER } }];
  await cluster.admin.applyQueues({ root: { name: "root", queues: [{ name: "default", limits }] } });
  return Promise.all(USERS.map((name) => cluster.addUser(name)));
}

/** Keeps every kind of work going until `stop`, and resolves once all that was begun has ended. */
export async function runLoad(
  cluster: TestCluster,
  users: Berth[],
  seed: number,
  stop: AbortSignal,
): Promise<Acknowledgements> {
  const promised: Acknowledgements = { jobs: [], windows: [] };
  const ordinary = users.flatMap((berth) =>
    [array, gang, failingOnce, chain, cancellation].map((workload) => ({ berth, workload })),
  );
  const loops = [...ordinary, { berth: cluster.admin, workload: reservation }].map(({ berth, workload }, number) => {
    const name = `${workload.name}-${number}`.toLowerCase();
    // Each client draws numbers of its own, since real processes interleave in any order.
    return repeat(workload, new Client(name, berth, new Random(100 * seed + number + 1), cluster, promised), stop);
  });
  await Promise.all(loops);
  return promised;
}
