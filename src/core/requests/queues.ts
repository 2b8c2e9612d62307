import { ok, type Result, refuse } from "../../model/base/refusal.ts";
import { toAmounts, toListedAmounts } from "../../model/base/resources.ts";
import { counted } from "../../model/base/words.ts";
import type { QueuesRecord } from "../../model/queue/records.ts";
import type { PlacementRule, QueuesConfig } from "../../model/queue/spec.ts";
import { earlierUser } from "../../model/records/ownership.ts";
import type { QueueView } from "../../model/wire/views.ts";
import { chargeApplication, chargeQuotas, earmark } from "../allocation/accounts.ts";
import { saveQueues } from "../lifecycle/queues.ts";
import { enterBacklog, leaveBacklog } from "../scheduling/waiting.ts";
import { isLeaf, listedQueues, parentPath } from "../state/indexes/queue-tree.ts";
import type { Queue } from "../state/live/queue.ts";
import type { State } from "../state/state.ts";

function creates({ create, parent }: PlacementRule): boolean {
  return create === true || (parent !== undefined && creates(parent));
}

/** What stays of the present tree although `config` does not list it. */
function survivors(state: State, config: QueuesConfig): Result<QueuesRecord["unlisted"]> {
  const specs = listedQueues(config);
  const makesQueues = (config.placement ?? []).some(creates);
  const unlisted = new Map<string, QueuesRecord["unlisted"][number]>();
  for (const queue of state.queues.all()) {
    const { path, leaf, jobs } = queue;
    const spec = specs.get(path);
    if (spec && jobs > 0 && isLeaf(path, spec) !== leaf) {
      const change = leaf ? "a leaf to a parent" : "a parent to a leaf";
      return refuse("conflict", `${path} has ${counted(jobs, "live job")}, so it cannot change from ${change} now`);
    }
    if (spec) continue;
    const parent = specs.get(parentPath(path));
    const orphaned = parent ? isLeaf(parentPath(path), parent) : (unlisted.get(parentPath(path))?.draining ?? true);
    const draining = queue.listed || queue.draining || orphaned || !makesQueues;
    if (draining && jobs === 0) continue;
    // A leaf made on demand follows its template as that changes.
    const template = queue.lineage.map((above) => specs.get(above.path)?.childTemplate).find(Boolean);
    unlisted.set(path, { path, leaf, draining, settings: leaf && !draining ? (template ?? {}) : queue.settings });
  }
  return ok([...unlisted.values()]);
}

/** Replaces the configuration whole. Running work stays, and is counted afresh against the new quotas. */
export function applyQueues(state: State, by: string, config: QueuesConfig): Result<void> {
  const unlisted = survivors(state, config);
  if (!unlisted.ok) return unlisted;
  reconfigure(state, by, { config, unlisted: unlisted.value });
  return ok(undefined);
}

/** Keeps what the lists say of a name from a new user of it. To delete the entries could empty a filter, which then admits all. */
export function retireInQueues(state: State, by: string, user: string): void {
  const { record } = state.queues;
  const retire = (field: string, value: unknown): unknown =>
    field === "users" && Array.isArray(value) ? value.map((name) => (name === user ? earlierUser(name) : name)) : value;
  const retired = JSON.stringify(record, retire);
  if (retired !== JSON.stringify(record)) reconfigure(state, by, JSON.parse(retired));
}

function reconfigure(state: State, by: string, record: QueuesRecord): void {
  const waiting = [...state.queues.all()].flatMap((queue) => [...queue.backlog.byWait]);
  for (const job of waiting.toReversed()) leaveBacklog(state, job);

  state.queues.configure(record);
  for (const job of state.jobs.values()) {
    job.forgetQuotas();
    chargeApplication(job, 1);
    for (const { allocation } of job.attempts) chargeQuotas(allocation, 1);
    for (const placements of job.nominations.values()) earmark(job, placements, 1);
  }
  for (const job of waiting) enterBacklog(state, job);
  saveQueues(state, by);
}

/** A queue and all below it, parents first. */
export function queueViews(queue: Queue): QueueView[] {
  const { settings, quota } = queue;
  const view: QueueView = {
    name: queue.path,
    parent: queue.parent?.path ?? null,
    leaf: queue.leaf,
    state: queue.draining ? "draining" : "active",
    onDemand: !queue.listed && !queue.draining,
    order: queue.policy.order,
    weight: settings.weight ?? 1,
    priority: settings.priority ?? 0,
    guaranteed: toListedAmounts(queue.guaranteed),
    max: toListedAmounts(quota.max),
    used: toAmounts(quota.used),
    maxApplications: settings.maxApplications ?? null,
    maxTimeMs: queue.policy.maxTimeMs ?? null,
    runningApplications: quota.applications.size,
    jobs: queue.jobs,
  };
  return [view, ...[...queue.children].sort((a, b) => (a.path < b.path ? -1 : 1)).flatMap(queueViews)];
}
