import { Thread } from "./thread.ts";

const MAX_THREADS = 3;

interface Reader {
  thread: Thread;
  /** How many statements and views each user has on it. */
  users: Map<string, number>;
}

/**
 * The threads that read. A statement cannot be interrupted, so each user stays on one thread while they have work
 * there, and others get another. A thread takes a while to start, so the second does as soon as a second user reads.
 */
export class Readers {
  private readonly all: Reader[] = [];
  private isClosed = false;
  private firstUser: string | undefined;

  constructor(private readonly path: string) {
    this.add();
  }

  get first(): Thread {
    return (this.all[0] as Reader).thread;
  }

  lend(user: string): { thread: Thread; release(): void } {
    this.firstUser ??= user;
    if (this.all.length === 1 && user !== this.firstUser && !this.isClosed) this.add();
    const { thread, users } = this.all.find((each) => each.users.has(user)) ?? this.leastUsed();
    users.set(user, (users.get(user) ?? 0) + 1);
    const release = (): void => {
      const left = (users.get(user) as number) - 1;
      if (left > 0) users.set(user, left);
      else users.delete(user);
    };
    return { thread, release };
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all(this.all.map(({ thread }) => thread.close()));
  }

  private leastUsed(): Reader {
    const least = this.all.reduce((best, each) => (each.users.size < best.users.size ? each : best));
    return least.users.size > 0 && this.all.length < MAX_THREADS && !this.isClosed ? this.add() : least;
  }

  private add(): Reader {
    const reader: Reader = { thread: new Thread({ path: this.path, readOnly: true }), users: new Map() };
    this.all.push(reader);
    return reader;
  }
}
