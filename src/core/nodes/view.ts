import { MILLI_CPUS, sum, toAmounts } from "../../model/base/resources.ts";
import { accessView } from "../../model/node/access.ts";
import { NO_STANDING } from "../../model/node/node.ts";
import type { NodeView } from "../../model/wire/views.ts";
import { hasUploads } from "../lifecycle/retained.ts";
import type { Node } from "../state/live/node.ts";

export function nodeState(node: Node): NodeView["state"] {
  const { record, attempts, session, stale } = node;
  if (record.lost) return "lost";
  if (record.draining) return attempts.size > 0 || hasUploads(node) ? "draining" : "drained";
  if (!session) return "disconnected";
  return stale.size > 0 ? "recovering" : "ready";
}

export function nodeView(node: Node): NodeView {
  const { capacity, gpus, labels, address, enforcesMemory, version, blocks, runtime, fleet } = node.record.info;
  const used = sum(capacity, node.free, -1);
  return {
    name: node.name,
    state: nodeState(node),
    connected: Boolean(node.session),
    capacity: toAmounts(capacity),
    used: toAmounts(used),
    attempts: node.attempts.size,
    gpus: gpus.map(({ id, model, vendor, memoryBytes }) => ({ id, model, vendor, memory: memoryBytes })),
    labels,
    address,
    enforcesMemory,
    sharedAccount: node.record.info.sharedAccount ?? false,
    ...(node.record.rejoined && { rejoined: true }),
    access: accessView(node.record),
    blocks: blocks
      ? { total: blocks, used: Math.round((blocks * (used[MILLI_CPUS] ?? 0)) / (capacity[MILLI_CPUS] ?? 1)) }
      : null,
    runtime: runtime ?? null,
    fleet: fleet ?? null,
    version,
    reservations: [...node.reservations].map(({ name }) => name),
    standing: node.record.standing ?? NO_STANDING,
  };
}
