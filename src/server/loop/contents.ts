import type { Hash } from "../../model/ids.ts";
import type { Content } from "../../model/stored-state.ts";
import { type Point, storedPoint } from "../../model/sweep.ts";
import type { Ledger } from "../../store/store.ts";

const MOST_CHARACTERS = 32 * 1024 * 1024;
const MOST_ENTRIES = 10_000;

/** The payloads and item lists that starts have needed lately, parsed. Content never changes, so none goes stale. */
export class Contents {
  /** Least recently used first. */
  private readonly cached = new Map<Hash, { value: unknown; size: number }>();
  private characters = 0;

  constructor(private readonly ledger: Pick<Ledger, "content">) {}

  /** Saves the first start of a small job a trip to the store. */
  offer(contents: readonly Content[]): void {
    for (const { hash, text } of contents.slice(-3)) {
      if (!this.cached.has(hash)) this.keep(hash, JSON.parse(text), text.length);
    }
  }

  async get<T>(hash: Hash): Promise<T> {
    const entry = this.cached.get(hash);
    if (entry) {
      this.cached.delete(hash);
      this.cached.set(hash, entry);
      return entry.value as T;
    }
    const text = await this.ledger.content(hash);
    if (text === undefined) throw new Error(`the store has no content ${hash}`);
    const value = JSON.parse(text);
    if (!this.cached.has(hash)) this.keep(hash, value, text.length);
    return value;
  }

  point(sweep: Hash, position: number): Promise<Point> {
    return storedPoint(sweep, position, (hash) => this.get(hash));
  }

  private keep(hash: Hash, value: unknown, size: number): void {
    for (const [oldest, entry] of this.cached) {
      if (this.characters + size <= MOST_CHARACTERS && this.cached.size < MOST_ENTRIES) break;
      this.cached.delete(oldest);
      this.characters -= entry.size;
    }
    this.cached.set(hash, { value, size });
    this.characters += size;
  }
}
