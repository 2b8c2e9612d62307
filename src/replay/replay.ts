import { Heap } from "../core/collections/heap.ts";
import type { AttemptId, JobId } from "../model/base/ids.ts";
import { assert } from "../model/base/refusal.ts";
import { toResources } from "../model/base/resources.ts";
import type { QueueOrder } from "../model/queue/spec.ts";
import type { Run } from "./figures.ts";
import type { Trace, TraceJob } from "./swf.ts";
import { VirtualCluster } from "./virtual-cluster.ts";

function userOf(job: TraceJob): string {
  return `user${job.user}`;
}

/** The core learns a job's size and limit, and its run time only by seeing it end. */
function submit(cluster: VirtualCluster, job: TraceJob): JobId {
  const reply = cluster.submit(userOf(job), { cpus: job.cpus, timeLimitMs: job.limitMs ?? undefined, stopGraceMs: 0 });
  if (!reply.ok) throw new Error(`the scheduler refused job ${job.number}: ${reply.refusal.message}`);
  return reply.value.job.id as JobId;
}

/** Runs a trace through the core, jumping from each instant at which something happens to the next. */
export function replay(trace: Trace, order: QueueOrder, onProgress?: (ended: number) => void): Run[] {
  const root = { name: "root", order, queues: [{ name: "default" }] };
  const cluster = new VirtualCluster(toResources({ cpus: trace.cpus }), { root });
  for (const user of new Set(trace.jobs.map(userOf))) cluster.addUser(user);

  const runs: Run[] = [];
  /** For each waiting job, its place in the trace. */
  const waiting = new Map<JobId, number>();
  const running = new Heap<{ attempt: AttemptId; endMs: number }>((a, b) => a.endMs - b.endMs || a.attempt - b.attempt);
  let submitted = 0;
  let ended = 0;
  while (ended < trace.jobs.length) {
    const nextSubmitMs = trace.jobs[submitted]?.submitMs ?? Infinity;
    const nowMs = Math.min(nextSubmitMs, running.top?.endMs ?? Infinity, cluster.wakeAtMs);
    assert(nowMs < Infinity, "an idle machine starts a waiting job");
    cluster.setTime(nowMs);
    for (; running.top?.endMs === nowMs; running.pop(), ended++) cluster.finish(running.top.attempt);
    for (let job = trace.jobs[submitted]; job?.submitMs === nowMs; job = trace.jobs[++submitted]) {
      waiting.set(submit(cluster, job), submitted);
    }
    for (const { job: id, attempt } of cluster.decide()) {
      const place = waiting.get(id);
      assert(place !== undefined && waiting.delete(id), "a job starts once");
      const job = trace.jobs[place] as TraceJob;
      runs[place] = { job, startMs: nowMs, endMs: nowMs + job.runMs };
      running.push({ attempt, endMs: nowMs + job.runMs });
    }
    onProgress?.(ended);
  }
  return runs;
}
