import type { Refused } from "../../model/base/refusal.ts";
import { HttpRefusal } from "../http/errors.ts";
import { type Exchange, whenOver } from "../http/relay.ts";
import type { BaseContext } from "../loop/context.ts";
import { currentLeader, type Leader, type Leadership, NOT_LEADING } from "../loop/leader.ts";

const CHECK_EVERY_MS = 250;

/** How long a request has to report the refusal, or to finish, before its connection is closed. */
const GRACE_MS = 1_000;

/** Long enough to ride out a reload. With the times above, it stays within the five seconds that are promised. */
const UNCHECKED_MS = 3_000;

/** Throws the refusal if the request's credential no longer gives it what it was let in with. */
export type Check = (leader: Leader) => unknown;

/** What authenticating a request needs of the server. */
export interface AuthContext extends BaseContext {
  authorizations: Authorizations;
}

/** One request's right to go on. */
export class Authorization {
  private readonly controller = new AbortController();

  constructor(
    private readonly exchange: Exchange,
    private readonly check: Check,
  ) {}

  /** Aborts with an `HttpRefusal`. Nothing need listen: the connection is closed soon after in any case. */
  get revoked(): AbortSignal {
    return this.controller.signal;
  }

  refusal(leader: Leader): Refused | undefined {
    try {
      this.check(leader);
      return undefined;
    } catch (error) {
      if (error instanceof HttpRefusal) return { ok: false, refusal: error.refusal };
      throw error;
    }
  }

  revoke({ code, message }: Refused["refusal"]): void {
    const closing = setTimeout(() => this.exchange.request.socket.destroy(), GRACE_MS).unref();
    whenOver(this.exchange, () => clearTimeout(closing));
    this.controller.abort(new HttpRefusal(code, message));
  }
}

/**
 * Every request that is let in holds an authorization until its reply or its connection ends. Meanwhile its credential
 * is checked again and again. Standbys forward to the leader, so this ends a request whichever server took it.
 */
export class Authorizations {
  /**
   * An entry is emptied when its request ends. V8 leaves deleted entries in the tables that a busy set has outgrown,
   * where they would keep every request in memory until a full garbage collection.
   */
  private readonly held = new Set<{ authorization: Authorization | undefined }>();
  private readonly timer = setInterval(() => this.checkAll(), CHECK_EVERY_MS).unref();
  private ledAtMs = performance.now();

  /** `hasPeers`: other servers may share the store, and take access back while this one is cut off from it. */
  constructor(
    private readonly leadership: Pick<Leadership, "current">,
    private readonly hasPeers: boolean,
  ) {}

  issue(exchange: Exchange, check: Check): Authorization {
    const authorization = new Authorization(exchange, check);
    if (exchange.request.socket.destroyed) return authorization;
    const entry = { authorization: authorization as Authorization | undefined };
    this.held.add(entry);
    whenOver(exchange, () => {
      entry.authorization = undefined;
      this.held.delete(entry);
    });
    return authorization;
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private checkAll(): void {
    const leader = currentLeader(this.leadership);
    if (leader) this.ledAtMs = performance.now();
    else if (!this.hasPeers || performance.now() - this.ledAtMs < UNCHECKED_MS) return;
    for (const entry of this.held) {
      const { authorization } = entry;
      const refusal = (leader ? authorization?.refusal(leader) : NOT_LEADING)?.refusal;
      if (!refusal) continue;
      this.held.delete(entry);
      authorization?.revoke(refusal);
    }
  }
}
