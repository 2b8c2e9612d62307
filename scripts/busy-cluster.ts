import { setTimeout as sleep } from "node:timers/promises";
import type { Berth, JobSpec, QueueSpec } from "../src/client/index.ts";
import type { TestCluster } from "../test/support/cluster.ts";
import { serviceSpec } from "../test/support/services.ts";

/** Real agents that claim large machines, and tasks that sleep: a day's work in a minute, for pictures. */

const GIB = 2 ** 30;

/** Its tasks sleep for `seconds`, and up to `spread` more. */
function work(name: string, seconds: number, spread: number, limit: number, rest: JobSpec): JobSpec {
  const script = `echo "${name}: task $BERTH_TASK_INDEX on $BERTH_NODE"; sleep $((${seconds} + BERTH_TASK_INDEX * 7 % ${spread}))`;
  return { name, command: ["sh", "-c", script], timeLimitMs: limit * 1000, stopGraceMs: 500, ...rest };
}

async function addNodes(cluster: TestCluster): Promise<void> {
  const cpu = { cpus: 16, memory: "64G", label: ["kind=cpu"] };
  const gpu = { cpus: 16, memory: "256G", gpus: 4, label: ["kind=gpu"] };
  const names = ["cpu-1", "cpu-2", "cpu-3", "cpu-4", "cpu-5", "cpu-6", "gpu-1", "gpu-2", "gpu-3", "gpu-4"];
  await cluster.addAgents(Object.fromEntries(names.map((name) => [name, name.startsWith("gpu") ? gpu : cpu])));
}

function reserve(client: Berth, name: string, hosts: string[], after: number, seconds: number): Promise<unknown> {
  const start = new Date(Date.now() + after * 1000).toISOString();
  return client.reserve({ name, hosts, start, durationMs: seconds * 1000, maintenance: name === "firmware" });
}

/** Returns once the cluster has a past, a present and a future. */
export async function makeBusy(cluster: TestCluster): Promise<void> {
  const { admin } = cluster;
  await addNodes(cluster);
  const queues: QueueSpec[] = [
    { name: "genomics", guaranteed: { cpus: 48 }, max: { cpus: 144 } },
    { name: "vision", guaranteed: { cpus: 32, gpus: 8 }, max: { gpus: 24 } },
  ];
  await admin.applyQueues({
    root: {
      name: "root",
      queues: [
        { name: "research", guaranteed: { cpus: 96, gpus: 8 }, queues },
        { name: "default", max: { cpus: 48 } },
      ],
    },
  });
  const [genomics, vision] = [await cluster.addUser("genomics"), await cluster.addUser("vision")];
  const onCpus = { queue: "research.genomics", on: { kind: "cpu" } };
  const onGpus = { queue: "research.vision", cpus: 4, memory: 32 * GIB };

  await reserve(admin, "firmware", ["cpu-6"], 125, 30);
  await reserve(admin, "workshop", ["gpu-1", "gpu-2"], 115, 35);
  await admin.submit(serviceSpec("search-api", { replicas: 2 }, { cpus: 4, on: { kind: "cpu" } }));
  await genomics.submit(work("align", 9, 12, 30, { ...onCpus, cpus: 4, memory: 8 * GIB, array: "1-30" }));
  await vision.submit(work("sweep", 12, 15, 40, { ...onGpus, gpus: 1, array: "1-12" }));
  await vision.submit(work("pretrain", 85, 1, 90, { ...onGpus, gpus: 4 }));
  await sleep(16_000);
  await genomics.submit({
    ...work("index", 0, 1, 20, { ...onCpus, cpus: 8 }),
    command: ["sh", "-c", "sleep 9; echo 'reference.fa: not found' >&2; exit 2"],
  });
  await vision.submit(work("finetune", 50, 9, 62, { ...onGpus, gpus: 2, array: "1-3" }));
  await sleep(12_000);
  await genomics.submit(work("assemble", 55, 1, 60, { ...onCpus, cpus: 16, nodes: 2 }));
  await genomics.submit(work("call-variants", 30, 15, 48, { ...onCpus, cpus: 4, array: "1-9" }));
  await sleep(10_000);
  await vision.submit(work("evaluate", 30, 5, 38, { ...onGpus, gpus: 1, array: "1-3" }));
  await genomics.submit(work("simulate", 40, 1, 45, { ...onCpus, cpus: 16, nodes: 3 }));
  await vision.submit(work("distill", 30, 1, 35, { ...onGpus, gpus: 4, nodes: 2 }));
  await sleep(7_000);
}
