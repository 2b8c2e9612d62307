import type { AttemptRecord, JobRecord, NodeInfo, Shape } from "../../src/model/records.ts";
import type { Tables } from "../world/tables.ts";

/** The checks' own arithmetic. The core's is not used, so that a fault in it cannot hide itself. */

export type Amounts = Readonly<Record<string, number>>;

export function total(holders: Iterable<{ resources: Amounts }>): Record<string, number> {
  const sum: Record<string, number> = {};
  for (const { resources } of holders)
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

/** Nothing about the job itself keeps it from having another start. */
export function wantsStart({ definition, counts, cancelled, suspended, waitsFor }: JobRecord, nowMs: number): boolean {
  if (counts.pending === 0 || cancelled || suspended || waitsFor.length > 0) return false;
  const mostRunning = definition.gang ? 1 : (definition.maxParallel ?? Number.POSITIVE_INFINITY);
  return (definition.startAtMs ?? 0) <= nowMs && counts.running < mostRunning;
}

export function suits({ capacity, labels, gpus }: NodeInfo, shape: Shape): boolean {
  const models = shape.gpu?.models;
  const usable = gpus.filter(({ model }) => !models || models.includes(model ?? ""));
  const labelled = Object.entries(shape.labels ?? {}).every(([key, value]) => labels[key] === value);
  return labelled && !overrun(shape.resources, capacity) && usable.length >= (shape.resources.gpus ?? 0);
}

/** What a start would book, for every way to give each rank an empty node of its own. */
export function waysToHost({ definition }: JobRecord, nodes: NodeInfo[]): Amounts[] {
  const ranks = definition.parts.flatMap(({ shape, count }) => Array.from({ length: count }, () => shape));
  const seat = ([shape, ...rest]: Shape[], free: NodeInfo[]): Amounts[] => {
    if (!shape) return [{}];
    return free
      .filter((node) => suits(node, shape))
      .flatMap((node) => {
        const resources = shape.exclusive ? node.capacity : shape.resources;
        const others = seat(rest, free.toSpliced(free.indexOf(node), 1));
        return others.map((more) => total([{ resources }, { resources: more }]));
      });
  };
  return seat(ranks, nodes);
}
