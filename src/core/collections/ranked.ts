import { firstPlace } from "./heap.ts";

/** More moves than this are sooner sorted than made one by one. */
const MOST_MOVES = 32;

/** A list that is put in order only when it is read, and then only as far as its members have moved. */
export class Ranked<T> {
  private items: T[] = [];
  /** Whether each is still a member. */
  private readonly moved = new Map<T, boolean>();
  private readonly listed = new Set<T>();
  private basis: readonly unknown[] = [];

  /** For one that joins or leaves, too. */
  move(item: T, isMember: boolean): void {
    if (isMember || this.listed.has(item)) this.moved.set(item, isMember);
    else this.moved.delete(item);
  }

  /** While the parts of `basis` stay the same, so must the order of those that have not moved. The list holds until the next call. */
  inOrder(compare: (a: T, b: T) => number, basis: readonly unknown[]): readonly T[] {
    const { items, moved, listed } = this;
    const afresh =
      basis.length !== this.basis.length ||
      basis.some((part, at) => part !== this.basis[at]) ||
      moved.size > MOST_MOVES;
    if (!afresh && moved.size === 0) return items;
    for (const [item, isMember] of moved) {
      if (!afresh && listed.has(item)) items.splice(items.indexOf(item), 1);
      if (isMember) listed.add(item);
      else listed.delete(item);
    }
    if (afresh) this.items = [...listed].sort(compare);
    for (const [item, isMember] of afresh ? [] : moved) {
      if (isMember)
        items.splice(
          firstPlace(items.length, (at) => compare(items[at] as T, item) > 0),
          0,
          item,
        );
    }
    moved.clear();
    this.basis = basis;
    return this.items;
  }
}
