import type { Hash } from "../../model/base/ids.ts";
import { type Point, storedPoint } from "../../model/job/sweep.ts";
import type { Content } from "../../model/records/stored-state.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import type { LeaderStore } from "../../store/store.ts";

const MAX_CHARACTERS = 32 * 1024 * 1024;
const MAX_ENTRIES = 10_000;
const LONGEST_OFFERED = 16 * 1024;

/** The store has few connections for these reads, and the commits share them. */
const READS_PER_USER = 2;

interface Entry<T = unknown> {
  value: T;
  /** Of its text. */
  size: number;
}

/** The payloads and item lists that starts have needed lately, parsed. Content never changes, so none goes stale. */
export class ContentCache {
  /** Least recently used first. */
  private readonly cached = new Map<Hash, Entry>();
  private readonly reading = new Map<Hash, Promise<Entry>>();
  private readonly reads = new FairLimiter({ perUser: READS_PER_USER });
  private characters = 0;

  constructor(private readonly store: Pick<LeaderStore, "content">) {}

  /** Saves the first start of a small job a trip to the store. */
  offer(contents: readonly Content[]): void {
    for (const { hash, text } of contents.slice(-3)) {
      if (text.length <= LONGEST_OFFERED && !this.cached.has(hash)) this.keep(hash, JSON.parse(text), text.length);
    }
  }

  async get<T>(hash: Hash, user: string): Promise<Entry<T>> {
    const entry = this.cached.get(hash);
    if (entry) {
      this.cached.delete(hash);
      this.cached.set(hash, entry);
    }
    return (entry ?? (await (this.reading.get(hash) ?? this.reads.run(user, () => this.read(hash))))) as Entry<T>;
  }

  point(sweep: Hash, position: number, user: string): Promise<Point> {
    return storedPoint(sweep, position, async (hash) => (await this.get(hash, user)).value);
  }

  /** The starts of a large job reach all its nodes at once, and one read serves them. */
  private async read(hash: Hash): Promise<Entry> {
    const known = this.cached.get(hash) ?? this.reading.get(hash);
    if (known) return known;
    const reading = this.store.content(hash).then((text) => {
      if (text === undefined) throw new Error(`the store has no content ${hash}`);
      const value = JSON.parse(text);
      if (!this.cached.has(hash)) this.keep(hash, value, text.length);
      return { value, size: text.length };
    });
    this.reading.set(hash, reading);
    return reading.finally(() => this.reading.delete(hash));
  }

  private keep(hash: Hash, value: unknown, size: number): void {
    for (const [oldest, entry] of this.cached) {
      if (this.characters + size <= MAX_CHARACTERS && this.cached.size < MAX_ENTRIES) break;
      this.cached.delete(oldest);
      this.characters -= entry.size;
    }
    this.cached.set(hash, { value, size });
    this.characters += size;
  }
}
