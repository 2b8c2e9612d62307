import type { JobDefinition, Shape } from "../../src/model/job/definition.ts";
import type { NodeInfo } from "../../src/model/node/node.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import { type JobRecord, ofKind } from "../../src/model/records/job.ts";
import type { Tables } from "../store/tables.ts";

/** The checks' own arithmetic. The core's is not used, so that a fault in it cannot hide itself. */

export type Amounts = Readonly<Record<string, number>>;

export function total(bookings: Iterable<{ resources: Amounts }>): Record<string, number> {
  const sum: Record<string, number> = {};
  for (const { resources } of bookings)
    for (const name in resources) sum[name] = (sum[name] ?? 0) + (resources[name] ?? 0);
  return sum;
}

/** The first resource of which more is used than there is. */
export function overrun(used: Amounts, capacity: Amounts): string | undefined {
  for (const name in used) if ((used[name] ?? 0) > (capacity[name] ?? 0)) return name;
  return undefined;
}

export function liveWhere(tables: Tables, test: (attempt: AttemptRecord) => boolean): AttemptRecord[] {
  const found: AttemptRecord[] = [];
  for (const attempt of tables.liveAttempts.values()) if (test(attempt)) found.push(attempt);
  return found;
}

export function jobOf(tables: Tables, attempt: AttemptRecord): JobRecord {
  return tables.jobs.get(attempt.job) as JobRecord;
}

export function definitionOf(tables: Tables, attempt: AttemptRecord): JobDefinition {
  const job = jobOf(tables, attempt);
  return ofKind(job, "service")?.service.earlier[attempt.replica?.version ?? 0] ?? job.definition;
}

export function isServing({ state, replica }: AttemptRecord): boolean {
  return state === "running" && replica?.health === "ready" && replica.retireByMs === null;
}

/** The version that a service would start next: the oldest of those that lack a replica and are not backing off. */
export function nextReplica(
  tables: Tables,
  { id, service, definition }: JobRecord<"service">,
  nowMs: number,
): JobDefinition | undefined {
  const taken = new Set(liveWhere(tables, ({ job }) => job === id).map(({ position }) => position));
  const due = service.slots.flatMap((slot, at) =>
    slot && !taken.has(at) && slot.restartAtMs <= nowMs ? slot.version : [],
  );
  return due.length ? (service.earlier[Math.min(...due)] ?? definition) : undefined;
}

/** Those that wait for their uploads too. */
export function unendedWhere(tables: Tables, test: (attempt: AttemptRecord) => boolean): AttemptRecord[] {
  return [...liveWhere(tables, test), ...[...tables.uploadingAttempts.values()].filter(test)];
}

/** Whether a job has a task for this node. A verified one needs a task that lacks a copy, and that the node has not had. */
export function hasTaskFor(tables: Tables, { id, kind, counts }: JobRecord, node: string): boolean {
  if (kind !== "verified") return true;
  const open = (tables.quorums.get(id) ?? []).filter(({ verdict }) => !verdict);
  let untouched = counts.pending;
  for (const { position, votes, needed } of open) {
    const copies = unendedWhere(tables, (copy) => copy.job === id && copy.position === position);
    const agreeing = Math.max(0, ...votes.map(({ digest }) => votes.filter((vote) => vote.digest === digest).length));
    if (agreeing + copies.length < needed && ![...votes, ...copies].some((had) => had.node === node)) return true;
    if (copies.length === 0) untouched--;
  }
  return untouched > 0;
}

/** The waiting job of a step that has been stopped is cancelled only when the step has its turn. */
function isStopped({ jobs, steps }: Tables, { workflow, number }: NonNullable<JobRecord["step"]>): boolean {
  return Boolean(ofKind(jobs.get(workflow), "workflow")?.workflow.stop ?? steps.get(workflow)?.[number]?.stop);
}

/** Nor is a waiting job suspended along with its workflow or its owner before it has its turn. */
function isBehind({ jobs, users }: Tables, { step, suspensions, user, kind }: JobRecord): boolean {
  if (step && jobs.get(step.workflow)?.suspensions !== suspensions) return true;
  return kind !== "pod" && kind !== "placeholder" && users.get(user)?.disabled === true;
}

/** What a job would start now, unless something about the job itself keeps it from having another start. */
export function wantedBy(tables: Tables, job: JobRecord, nowMs: number): JobDefinition | undefined {
  const { definition, counts, cancelled, suspended, waitsFor } = job;
  if (counts.pending === 0 && job.kind !== "verified") return undefined;
  if (counts.failed >= (definition.policy.maxFailures ?? Number.POSITIVE_INFINITY)) return undefined;
  if (cancelled || suspended || waitsFor.length > 0 || definition.parts.length === 0) return undefined;
  if ((job.step && isStopped(tables, job.step)) || isBehind(tables, job)) return undefined;
  if (job.kind === "service") return nextReplica(tables, job, nowMs);
  const mostRunning = job.kind === "gang" ? 1 : (definition.policy.maxParallel ?? Number.POSITIVE_INFINITY);
  const running = job.kind === "verified" ? unendedWhere(tables, (copy) => copy.job === job.id).length : counts.running;
  return (definition.startAtMs ?? 0) <= nowMs && running < mostRunning ? definition : undefined;
}

/** What a task takes of a node: what it asks for, the fewest blocks that cover that, or all of it. */
export function bookingOn({ capacity, blocks }: NodeInfo, { resources, exclusive }: Shape): Amounts {
  if (exclusive || !blocks) return exclusive ? capacity : resources;
  for (let taken = 1; ; taken++) {
    const part = (all = 0): number => (taken === blocks ? all : taken * Math.floor(all / blocks));
    const booking = {
      ...resources,
      milliCpus: part(capacity.milliCpus),
      memory: part(capacity.memory),
      gpus: part(capacity.gpus),
    };
    if (taken === blocks || !overrun(resources, booking)) return booking;
  }
}

/** A node, and the attempts that are to stay on it. */
export interface Host {
  info: NodeInfo;
  beside: AttemptRecord[];
}

export function fits({ info, beside }: Host, shape: Shape): boolean {
  const { capacity, labels, gpus, fleet = "", runtime, kube } = info;
  const { resources, gpu, fleets, container, port, kube: constraints, portable } = shape;
  if (fleets && !fleets.includes(fleet)) return false;
  if (kube ? !portable || kube.taints.length > 0 : constraints || (container && !runtime)) return false;
  for (const key in shape.labels) if (labels[key] !== shape.labels[key]) return false;
  if (overrun(resources, capacity) || overrun(total([...beside, { resources: bookingOn(info, shape) }]), capacity))
    return false;
  const usable = gpus.filter(
    ({ id, model }) =>
      (!gpu?.models || gpu.models.includes(model ?? "")) && !beside.some((other) => other.gpus.includes(id)),
  );
  return usable.length >= (resources.gpus ?? 0) && !beside.some(({ ports }) => ports.includes(port as number));
}

export function ranksOf({ parts }: JobDefinition): Shape[] {
  return parts.flatMap(({ shape, count }) => Array.from({ length: count }, () => shape));
}

/** What a start would book, for every way to give each rank a node of its own. */
export function possibleBookings(definition: JobDefinition, hosts: Host[]): Amounts[] {
  const assign = ([shape, ...rest]: Shape[], free: Host[]): Amounts[] => {
    if (!shape) return [{}];
    return free
      .filter((host) => fits(host, shape))
      .flatMap((host) => {
        const resources = bookingOn(host.info, shape);
        const others = assign(rest, free.toSpliced(free.indexOf(host), 1));
        return others.map((more) => total([{ resources }, { resources: more }]));
      });
  };
  return assign(ranksOf(definition), hosts);
}
