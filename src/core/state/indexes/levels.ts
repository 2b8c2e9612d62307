import type { Node } from "../live/node.ts";

export type NodeOrder = "spread" | "pack";

const LEVELS = 32;

/** How full a node is in its most used resource, or -1 if it can take nothing. */
export function levelOf(node: Node): number {
  const { capacity, free } = node;
  if (!node.open || (node.available[node.baseResource] ?? 0) <= 0) return -1;
  let use = 0;
  for (const name in capacity) {
    const all = capacity[name] as number;
    if (all > 0) use = Math.max(use, 1 - (free[name] as number) / all);
  }
  return Math.min(LEVELS - 1, Math.ceil(use * (LEVELS - 1)));
}

/** The emptiest first to spread, the fullest to pack. */
export function byLevel(order: NodeOrder): (a: Node, b: Node) => number {
  return order === "spread" ? (a, b) => a.level - b.level : (a, b) => b.level - a.level;
}

/** A set of nodes in that order. A node's level must not change while it is in one. */
export class Levels {
  size = 0;
  private readonly levels = Array.from({ length: LEVELS }, () => new Set<Node>());

  private listed: Node[] | undefined;

  has(node: Node): boolean {
    return this.levels[node.level]?.has(node) ?? false;
  }

  add(node: Node): void {
    if (node.level < 0 || this.has(node)) return;
    this.levels[node.level]?.add(node);
    this.size++;
    this.listed = undefined;
  }

  delete(node: Node): boolean {
    const had = this.levels[node.level]?.delete(node) ?? false;
    if (!had) return false;
    this.size--;
    this.listed = undefined;
    return true;
  }

  /** The emptiest first. For a small set that is read far more often than it changes. */
  list(): readonly Node[] {
    this.listed ??= [...this.inOrder("spread")];
    return this.listed;
  }

  *inOrder(order: NodeOrder): Generator<Node> {
    for (let step = 0, left = this.size; step < LEVELS && left > 0; step++) {
      const level = this.levels[order === "spread" ? step : LEVELS - 1 - step] as Set<Node>;
      left -= level.size;
      if (level.size > 0) yield* level;
    }
  }
}
