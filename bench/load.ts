import type { Random } from "../sim/engine/random.ts";
import type { JobSpec } from "../src/model/job/spec.ts";
import type { NodeInfo } from "../src/model/node/node.ts";
import type { QueuesConfig } from "../src/model/queue/spec.ts";

/** A large, full cluster, as `placement` gives it to the core and `scale` to a server. */

export const [MINUTE_MS, DAY_MS] = [60_000, 86_400_000];
export const FULL_SIZE = { nodes: 5000, users: 1000, shapes: 1000, waiting: 100_000, reservations: 100 };

/** Each reservation has this much of every day, and between them they open round the clock. */
export const WINDOW = { durationMs: 120 * MINUTE_MS, days: 30 };

const GIB = 2 ** 30;
const QUEUES = 10;
const NODES_RESERVED = 5;
const MEAN_CPUS = 35;

/** Nodes are numbered from 1. */
export function nodeOf(number: number): { name: string; info: NodeInfo } {
  const [cpus, gib, gpus] = number % 10 === 0 ? [32, 256, 4] : number % 10 === 1 ? [64, 512, 0] : [32, 128, 0];
  const info = {
    capacity: { milliCpus: cpus * 1000, memory: gib * GIB, gpus },
    gpus: Array.from({ length: gpus }, (_, id) => ({ id: `${id}`, model: null, vendor: null, memoryBytes: null })),
    labels: {},
    address: "127.0.0.1",
    enforcesMemory: true,
    version: "pretend",
  };
  return { name: `n${number}`, info };
}

/** Shapes differ at least in their memory. Every tenth wants GPUs, and one in fifty is a gang. */
export function specOf(shape: number, random: Random): JobSpec {
  const cpus = [1, 1, 2, 2, 4, 4, 8, 8, 16, 32][Math.floor(shape / 10) % 10] as number;
  return {
    command: ["true"],
    cpus,
    memory: cpus * random.int(1, 3) * GIB + shape * 2 ** 20,
    gpus: shape % 10 === 0 ? random.int(1, 2) : 0,
    nodes: shape % 50 === 1 ? 4 : undefined,
    timeLimitMs: random.oneOf(30, 60, 120, 240, 480) * MINUTE_MS,
  };
}

export function queueOf(user: number): string {
  return `q${user % QUEUES}`;
}

/** One queue is held below its fair part by its maximum, and in another each user is held by a limit. */
export function queuesFor(nodes: number): QueuesConfig {
  const queues = Array.from({ length: QUEUES }, (_, number) => ({
    name: queueOf(number),
    max: { cpus: nodes * MEAN_CPUS * (number === 0 ? 0.02 : 0.25) },
    limits: [{ users: ["*"], max: { cpus: number === 1 ? 128 : 512 } }],
  }));
  return { root: { name: "root", queues } };
}

/** `firstInMs` is how long it is until its first window. */
export function reservationOf(number: number, count: number): { name: string; hosts: string[]; firstInMs: number } {
  const hosts = Array.from({ length: NODES_RESERVED }, (_, slot) => `n${1 + number * 50 + slot * 7}`);
  return { name: `r${number}`, hosts, firstInMs: Math.round(((number + 0.5) / count) * DAY_MS) };
}
