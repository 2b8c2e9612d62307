import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { TokenSeeds } from "../../model/base/credentials.ts";
import type { Cancel } from "../../model/base/host.ts";
import type { BaseContext } from "../loop/context.ts";
import type { Role } from "../loop/leader.ts";
import { writePrivateFile } from "../startup/data-dir.ts";
import { knownTokens } from "./cluster-tokens.ts";

const POLL_MS = 1_000;

/**
 * Keeps the cluster's tokens in a server's data directory current, and knows their seeds whatever its role. A leader
 * hears of a rotation with its commit, and any other server asks the store.
 */
export class TokenFiles {
  private writing: Promise<void> = Promise.resolve();
  private timer: NodeJS.Timeout | undefined;
  private stopWatching: Cancel | undefined;

  constructor(
    private readonly context: BaseContext,
    private readonly dataDir: string,
    /** While the store is away, they are the last that it gave. */
    public seeds: Readonly<TokenSeeds>,
  ) {}

  async start(): Promise<void> {
    const { leadership } = this.context;
    const first = this.write();
    this.writing = first.catch(() => undefined);
    this.stopWatching = leadership.watch((role) => this.follow(role));
    this.follow(leadership.current());
    this.pollLater();
    await first;
  }

  /** Resolves once the files show every rotation that this server has heard of. */
  written(): Promise<void> {
    return this.writing;
  }

  stop(): Promise<void> {
    this.stopWatching?.();
    clearTimeout(this.timer);
    this.timer = undefined;
    return this.writing;
  }

  private follow(role: Role): void {
    if (role.role !== "leader") return;
    const { leader } = role;
    this.adopt(leader.lookups.tokenSeeds());
    leader.watch((changes) => changes?.credentials.length && this.adopt(leader.lookups.tokenSeeds()));
  }

  private pollLater(): void {
    this.timer = setTimeout(async () => {
      const { leadership, store } = this.context;
      const leads = (): boolean => leadership.current().role === "leader";
      // An outage is logged by the leadership.
      const seeds = leads() ? undefined : await store.tokenSeeds().catch(() => undefined);
      if (this.timer === undefined) return;
      if (seeds && !leads()) this.adopt(seeds);
      this.pollLater();
    }, POLL_MS);
  }

  private adopt(seeds: TokenSeeds): void {
    if (isDeepStrictEqual(seeds, this.seeds)) return;
    this.seeds = { ...seeds };
    this.writing = this.writing
      .then(() => this.write())
      .catch((err: unknown) => this.context.log.warn({ err }, "a rotated token could not be written to its file"));
  }

  private async write(): Promise<void> {
    const { identity, fingerprint } = this.context;
    const tokens = Object.entries(knownTokens(identity, fingerprint, this.seeds));
    await Promise.all(
      tokens.map(([kind, token]) => writePrivateFile(join(this.dataDir, `${kind}.token`), `${token}\n`)),
    );
  }
}
