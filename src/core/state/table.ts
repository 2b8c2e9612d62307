import type { Outbox } from "./outbox.ts";

/** The records of one type that a batch has changed. They are the live ones, which hold still until the next batch. */
export class Unsaved<Item> {
  private items = new Map<unknown, Item>();

  /** Of two items with the same `rowOf`, the later replaces the earlier. */
  constructor(
    private readonly outbox: Outbox,
    private readonly rowOf: (item: Item) => unknown = (item) => item,
  ) {}

  get size(): number {
    return this.items.size;
  }

  get(row: unknown): Item | undefined {
    return this.items.get(row);
  }

  values(): Iterable<Item> {
    return this.items.values();
  }

  add(item: Item): void {
    const { size } = this.items;
    this.outbox.records += this.items.set(this.rowOf(item), item).size - size;
  }

  delete(item: Item): void {
    this.items.delete(this.rowOf(item));
  }

  take(): Item[] {
    if (this.items.size === 0) return [];
    const items = [...this.items.values()];
    this.items = new Map();
    return items;
  }
}

/** The live things of one type, by key. What is saved or removed here goes into the batch's commit. */
export class Table<Key, Item> {
  readonly unsaved: Unsaved<Item>;
  readonly removed: Unsaved<Item>;
  private readonly live = new Map<Key, Item>();

  /** `rowOf` is for a type whose ended items stay in the store, beside later ones with the same key. */
  constructor(
    outbox: Outbox,
    private readonly keyOf: (item: Item) => Key,
    rowOf: (item: Item) => unknown = keyOf,
  ) {
    this.unsaved = new Unsaved(outbox, rowOf);
    this.removed = new Unsaved(outbox, rowOf);
  }

  get size(): number {
    return this.live.size;
  }

  get(key: Key): Item | undefined {
    return this.live.get(key);
  }

  has(key: Key): boolean {
    return this.live.has(key);
  }

  values(): IterableIterator<Item> {
    return this.live.values();
  }

  /** `add` and `evict` change only what is in memory. */
  add(item: Item): void {
    this.live.set(this.keyOf(item), item);
  }

  evict(item: Item): void {
    this.live.delete(this.keyOf(item));
  }

  /** For an item whose record has changed. */
  save(item: Item): void {
    this.unsaved.add(item);
  }

  /** For a new item, or one that takes another's place. */
  put(item: Item): void {
    this.add(item);
    this.removed.delete(item);
    this.save(item);
  }

  /** Deletes it from the store too. */
  remove(item: Item): void {
    this.evict(item);
    this.unsaved.delete(item);
    this.removed.add(item);
  }
}
