import { formatDuration } from "../../../model/base/quantities.ts";
import type { JobDefinition } from "../../../model/job/definition.ts";
import type { Replica } from "../../../model/records/attempt.ts";
import type { ServiceRecord, Slot } from "../../../model/records/service.ts";
import type { Attempt, AttemptOutcome } from "../../state/live/attempt.ts";
import type { Job, JobOf } from "../../state/live/job.ts";
import type { Node } from "../../state/live/node.ts";
import type { State } from "../../state/state.ts";

const BACKOFF_MS = { first: 1000, most: 300_000 };

/** A replica that was ready for this long starts its count of failures again. */
const STEADY_MS = 60_000;

export function definitionOf({ record }: JobOf<"service">, version: number | undefined): JobDefinition {
  return (version === undefined ? undefined : record.service.earlier[version]) ?? record.definition;
}

/** The positions of the replicas that could start now, which are all of one version: the oldest that has any. */
export function startableSlots(job: Job, service: ServiceRecord, nowMs: number): number[] {
  const due = [...service.slots.entries()].filter(
    (entry): entry is [number, Slot] =>
      !!entry[1] && entry[1].restartAtMs <= nowMs && job.tasks.stateAt(entry[0]) === "pending",
  );
  const oldest = Math.min(...due.map(([, slot]) => slot.version));
  return due.filter(([, slot]) => slot.version === oldest).map(([position]) => position);
}

export function addSlot(job: Job, service: ServiceRecord): void {
  const vacant = service.slots.indexOf(null);
  const position = vacant >= 0 ? vacant : service.slots.length;
  service.slots[position] = { version: service.version, failures: 0, restartAtMs: 0 };
  if (vacant >= 0) job.tasks.set(position, "pending");
  else {
    job.tasks.grow();
    Object.assign(job.record.definition, { taskCount: position + 1, indices: [[0, position, 1]] });
  }
}

export function vacateSlot(job: Job, service: ServiceRecord, position: number): void {
  service.slots[position] = null;
  job.tasks.set(position, "cancelled");
  job.tasks.setTries(position, null);
}

function describeFailure({ record }: Attempt, replica: Replica, service: ServiceRecord): string {
  if (record.reason !== "unhealthy") return record.message ?? `it exited with code ${record.exitCode}`;
  const { startupTimeoutMs } = service.settings;
  const what =
    replica.health === "starting"
      ? `it was not ready within ${formatDuration(startupTimeoutMs)}`
      : "it stayed unhealthy";
  return replica.complaint ? `${what}: ${replica.complaint}` : what;
}

/** A replica has no end of its own: unless it was retired it starts again, after a pause if the fault was its own. */
export function concludeReplica(state: State, attempt: Attempt, service: ServiceRecord, outcome: AttemptOutcome): void {
  const { job, record } = attempt;
  const replica = record.replica as Replica;
  const slot = service.slots[record.position] as Slot;
  if (replica.retireByMs !== null || job.record.cancelled) {
    vacateSlot(job, service, record.position);
    return;
  }
  job.tasks.set(record.position, "pending");
  job.tasks.setTries(record.position, { attempts: record.restartCount + 1, failures: 0, losses: 0 });
  if (outcome.verdict !== "retry" && outcome.verdict !== "succeeded") return;
  const wasSteady = replica.health !== "starting" && state.nowMs - record.placedAtMs >= STEADY_MS;
  slot.failures = wasSteady ? 1 : slot.failures + 1;
  slot.restartAtMs = state.nowMs + Math.min(BACKOFF_MS.most, BACKOFF_MS.first * 2 ** (slot.failures - 1));
  service.lastFailure = describeFailure(attempt, replica, service);
}

/** Replicas go to the nodes that have the fewest of their service's, not counting those on their way out. */
export function* spreadOut({ attempts }: Job, nodes: Iterable<Node>): Generator<Node> {
  const replicas = new Map<Node, number>();
  for (const { node, record } of attempts) {
    if (record.replica?.retireByMs === null) replicas.set(node, (replicas.get(node) ?? 0) + 1);
  }
  const shared: Node[] = [];
  for (const node of nodes) {
    if (replicas.has(node)) shared.push(node);
    else yield node;
  }
  yield* shared.sort((a, b) => (replicas.get(a) as number) - (replicas.get(b) as number));
}
