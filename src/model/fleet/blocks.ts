import { GPUS, MEMORY, MILLI_CPUS, type Resources } from "../base/resources.ts";
import type { Blocks } from "./spec.ts";

/** What is cut into blocks. Named counts are handed out singly on any node. */
const DIVIDED = [MILLI_CPUS, MEMORY, GPUS];

/** Null for a shared node. `auto` is a block for each GPU, or without GPUs for each CPU. */
export function countBlocks(blocks: Blocks, capacity: Resources): number | null {
  if (blocks !== "auto") return blocks === "shared" ? null : blocks;
  const cpus = Math.max(1, Math.floor((capacity[MILLI_CPUS] ?? 0) / 1000));
  return Math.min(cpus, capacity[GPUS] || cpus);
}

/** The fewest of a node's equal blocks that cover a request, as resources. All of them are the whole node. */
export function inBlocks(request: Resources, capacity: Resources, blocks: number): Resources {
  const each = (name: string): number => Math.floor((capacity[name] ?? 0) / blocks);
  const needed = DIVIDED.map((name) => (request[name] ? Math.ceil(request[name] / each(name)) : 1));
  const taken = Math.max(...needed);
  const booking = { ...request };
  for (const name of DIVIDED) {
    const amount = Math.max(request[name] ?? 0, taken >= blocks ? (capacity[name] ?? 0) : taken * each(name));
    if (amount > 0) booking[name] = amount;
  }
  return booking;
}
