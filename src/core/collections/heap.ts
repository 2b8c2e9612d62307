/** A binary heap. `compare` is negative when its first argument comes out first. */
export class Heap<T> {
  constructor(
    private readonly compare: (a: T, b: T) => number,
    private readonly items: T[] = [],
  ) {
    for (let at = (items.length >> 1) - 1; at >= 0; at--) this.sink(at);
  }

  get top(): T | undefined {
    return this.items[0];
  }

  get size(): number {
    return this.items.length;
  }

  filter(keeps: (item: T) => boolean): Heap<T> {
    return new Heap(this.compare, this.items.filter(keeps));
  }

  push(item: T): void {
    let at = this.items.length;
    for (let parent = (at - 1) >> 1; at > 0; at = parent, parent = (at - 1) >> 1) {
      if (this.compare(item, this.items[parent] as T) >= 0) break;
      this.items[at] = this.items[parent] as T;
    }
    this.items[at] = item;
  }

  pop(): void {
    const last = this.items.pop();
    if (last === undefined || this.items.length === 0) return;
    this.items[0] = last;
    this.sink(0);
  }

  /** Restores the order after the top item's key has changed. */
  reorderTop(): void {
    this.sink(0);
  }

  private sink(from: number): void {
    const { items, compare } = this;
    const item = items[from] as T;
    let at = from;
    for (let child = 2 * at + 1; child < items.length; at = child, child = 2 * at + 1) {
      if (child + 1 < items.length && compare(items[child + 1] as T, items[child] as T) < 0) child++;
      if (compare(items[child] as T, item) >= 0) break;
      items[at] = items[child] as T;
    }
    items[at] = item;
  }
}

/** The first place in `0..length` at which `reached` holds, given that it then holds for the rest. */
export function firstPlace(length: number, reached: (place: number) => boolean): number {
  let low = 0;
  let high = length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (reached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** For sorting by times that may both be Infinity, whose difference is no number. */
export function ascending(a: number, b: number): number {
  return a === b ? 0 : a - b;
}
