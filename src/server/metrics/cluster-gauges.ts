import { Gauge, Registry } from "prom-client";
import { type NodeView, nodeViewSchema, type QueueView } from "../../model/wire/views.ts";
import type { LiveJob } from "./live-jobs.ts";

/** Users can make queues on demand and agents can name resources, so neither may add series without end. */
const MAX_QUEUES = 200;
const RESOURCES = { cpus: "cpus", memory: "memory_bytes", gpus: "gpus" };

const LIVE_STATES = ["pending", "running", "stopping", "suspended"];

export interface ClusterSample {
  epoch: number;
  nowMs: number;
  nodes: NodeView[];
  queues: QueueView[];
  jobs: Iterable<LiveJob>;
  retained: { uploading: number; all: number };
}

interface Depth {
  jobs: Record<string, number>;
  pending: number;
  running: number;
  longestWaitMs: number;
}

function gauge(registry: Registry, name: string, help: string, ...labelNames: string[]): Gauge {
  return new Gauge({ name: `berth_${name}`, help, labelNames, registers: [registry] });
}

/** Each job counts in its queue and in all above it. */
function depthsOf({ queues, jobs, nowMs }: ClusterSample): Map<string, Depth> {
  const depths = new Map<string, Depth>();
  const lineages = new Map<string | null, Depth[]>();
  for (const { name, parent } of queues) {
    const depth = { jobs: {}, pending: 0, running: 0, longestWaitMs: 0 };
    depths.set(name, depth);
    lineages.set(name, [depth, ...(lineages.get(parent) ?? [])]);
  }
  for (const job of jobs) {
    for (const depth of lineages.get(job.queue) ?? []) {
      depth.jobs[job.state] = (depth.jobs[job.state] ?? 0) + 1;
      depth.pending += job.pending;
      depth.running += job.running;
      depth.longestWaitMs = Math.max(depth.longestWaitMs, nowMs - (job.waitingSinceMs ?? nowMs));
    }
  }
  return depths;
}

function addQueues(registry: Registry, sample: ClusterSample): void {
  const level = ({ name }: QueueView): number => name.split(".").length;
  const shown = sample.queues.toSorted((a, b) => level(a) - level(b)).slice(0, MAX_QUEUES);
  gauge(registry, "queues_omitted", "Queues that count only in those above.").set(sample.queues.length - shown.length);

  const jobs = gauge(registry, "queue_jobs", "Live jobs, here and below.", "queue", "state");
  const tasks = gauge(registry, "queue_tasks", "Tasks of live jobs, here and below.", "queue", "state");
  const wait = gauge(registry, "queue_longest_wait_seconds", "The longest that a job has now had no start.", "queue");
  const depths = depthsOf(sample);
  for (const { name: queue } of shown) {
    const depth = depths.get(queue) as Depth;
    for (const state of LIVE_STATES) jobs.set({ queue, state }, depth.jobs[state] ?? 0);
    for (const state of ["pending", "running"] as const) tasks.set({ queue, state }, depth[state]);
    wait.set({ queue }, depth.longestWaitMs / 1000);
  }

  const helps = { used: "What a queue has in use.", guaranteed: "A queue's guarantee.", max: "A queue's maximum." };
  for (const field of ["used", "guaranteed", "max"] as const) {
    const amounts = gauge(registry, `queue_${field}`, helps[field], "queue", "resource");
    for (const queue of shown) {
      for (const [key, resource] of Object.entries(RESOURCES)) {
        const amount = queue[field][key] ?? (field === "used" ? 0 : undefined);
        if (amount !== undefined) amounts.set({ queue: queue.name, resource }, amount);
      }
    }
  }
}

function addNodes(registry: Registry, nodes: NodeView[]): void {
  const counts = gauge(registry, "nodes", "Nodes in each state.", "state");
  for (const state of nodeViewSchema.shape.state.options)
    counts.set({ state }, nodes.filter((node) => node.state === state).length);

  const present = nodes.filter(({ state }) => state !== "lost");
  const helps = { capacity: "What the nodes that are not lost offer.", used: "What is booked on them." };
  for (const field of ["capacity", "used"] as const) {
    const amounts = gauge(registry, `cluster_${field}`, helps[field], "resource");
    for (const [key, resource] of Object.entries(RESOURCES)) {
      const total = present.reduce((sum, node) => sum + (node[field][key] ?? 0), 0);
      amounts.set({ resource }, total);
    }
  }
}

/** Made afresh for each scrape, so that no series outlives its queue, or this server's lead. */
export function clusterGauges(sample: ClusterSample): Registry {
  const registry = new Registry();
  gauge(registry, "epoch", "Rises whenever a server takes the lead or reloads its state.").set(sample.epoch);
  addNodes(registry, sample.nodes);
  addQueues(registry, sample);
  const { uploading, all } = sample.retained;
  const results = gauge(registry, "results_on_nodes", "Attempts whose output or files are not yet stored.", "state");
  results.set({ state: "uploading" }, uploading);
  results.set({ state: "left" }, all - uploading);
  return registry;
}
