import { Fifo } from "./fifo.ts";

/** A first-in, first-out list for each user. Users take turns. */
export class FairQueue<T> {
  /** The user whose turn was longest ago comes first. No list is empty. */
  private readonly lists = new Map<string, Fifo<T>>();

  users(): string[] {
    return [...this.lists.keys()];
  }

  sizeOf(user: string): number {
    return this.lists.get(user)?.size ?? 0;
  }

  push(user: string, item: T): void {
    this.listOf(user).push(item);
  }

  unshift(user: string, item: T): void {
    this.listOf(user).unshift(item);
  }

  /** Takes a user's items for as long as `mayGoOn` holds. */
  *take(user: string, mayGoOn: () => boolean): Generator<T> {
    for (let list = this.lists.get(user); list && mayGoOn(); list = this.lists.get(user)) {
      const item = list.shift() as T;
      if (list.size === 0) this.lists.delete(user);
      yield item;
    }
  }

  /** Puts those who have had a turn behind those who have not. */
  rotate(served: Iterable<string>): void {
    for (const user of served) {
      const list = this.lists.get(user);
      this.lists.delete(user);
      if (list) this.lists.set(user, list);
    }
  }

  private listOf(user: string): Fifo<T> {
    const list = this.lists.get(user) ?? new Fifo();
    this.lists.set(user, list);
    return list;
  }
}
