import { checkQueues } from "../../src/model/queue/checks.ts";
import type { QueueSettings, QueueSpec, QueuesConfig } from "../../src/model/queue/spec.ts";
import { GIB } from "../engine/plan.ts";
import type { Random } from "../engine/random.ts";
import { copy } from "../store/tables.ts";

/** The queues that users ask for. Not every tree has them all. */
export const LEAVES = ["default", "a", "b", "team.x", "team.y"];

/** A tree with each of those, and no quota. */
export const UNLIMITED_QUEUES: QueuesConfig = {
  root: {
    name: "root",
    queues: [
      { name: "default" },
      { name: "a" },
      { name: "b" },
      { name: "team", queues: [{ name: "x" }, { name: "y" }] },
    ],
  },
};

function randomSettings(random: Random, cpus: number): QueueSettings {
  const part = (least: number, most: number): number => Math.ceil(cpus * (least + (most - least) * random.next()));
  const limit = (): Pick<QueueSettings, "max" | "maxApplications"> =>
    random.chance(0.8) ? { max: { cpus: part(0.25, 0.6) } } : { maxApplications: random.int(2, 4) };
  const whose = random.oneOf<{ users?: string[]; groups?: string[] }>(
    { users: ["ann"] },
    { users: ["*"] },
    { groups: ["lab"] },
  );
  return {
    guaranteed: random.maybe(0.45, { cpus: part(0.1, 0.35) }),
    max: random.maybe(0.3, {
      cpus: part(0.4, 0.9),
      ...random.oneOf<Record<string, number>>({}, {}, { gpus: 2 }, { memory: cpus * GIB }),
    }),
    maxApplications: random.maybe(0.1, random.int(2, 5)),
    limits: random.maybe(0.2, [{ ...whose, ...limit() }]),
    weight: random.maybe(0.2, random.int(2, 3)),
    priority: random.maybe(0.1, random.oneOf(-1, 1)),
    order: random.oneOf<QueueSettings["order"]>(undefined, undefined, "fair", "fifo", "efficient"),
    overdueMs: random.maybe(0.1, 3000),
    usageHalfLifeMs: random.maybe(0.1, 5000),
    nodeOrder: random.maybe(0.2, "pack" as const),
    preemption: random.maybe(0.08, random.oneOf<QueueSettings["preemption"]>("fence", "disabled")),
  };
}

function randomTree(random: Random, cpus: number): QueuesConfig {
  const queue = (name: string, queues?: QueueSpec[]): QueueSpec => ({ name, ...randomSettings(random, cpus), queues });
  const optional = [queue("a"), queue("b"), queue("team", [queue("x"), queue("y")])].filter(() => random.chance(0.75));
  const queues = [queue("default"), ...optional];
  const root = { name: "root", preemptionDelayMs: random.oneOf(0, 200, 1000), queues };
  if (random.chance(0.7)) return { root };
  queues.push({ name: "own", parent: true, childTemplate: { max: { cpus: Math.ceil(cpus / 2) } } });
  return {
    root,
    placement: [{ rule: "provided" }, { rule: "user", create: true, parent: { rule: "fixed", value: "root.own" } }],
  };
}

/** A tree that the server would accept, for a cluster of this many CPUs. */
export function randomQueues(random: Random, cpus: number): QueuesConfig {
  for (;;) {
    const config = copy(randomTree(random, cpus));
    if (checkQueues(config).length === 0) return config;
  }
}
