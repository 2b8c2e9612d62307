/** A first-in, first-out list whose operations cost the same at any length, as those of an array or a set do not. */
export class Fifo<T> {
  /** Those that were put before all others, the first one last. */
  private readonly front: T[] = [];
  private items: T[] = [];
  private head = 0;

  get first(): T | undefined {
    return this.front.at(-1) ?? this.items[this.head];
  }

  get size(): number {
    return this.front.length + this.items.length - this.head;
  }

  unshift(item: T): void {
    this.front.push(item);
  }

  push(item: T): void {
    this.items.push(item);
  }

  shift(): T | undefined {
    if (this.front.length > 0) return this.front.pop();
    const item = this.first;
    if (++this.head * 2 >= this.items.length) {
      this.items = this.items.slice(this.head);
      this.head = 0;
    }
    return item;
  }
}
