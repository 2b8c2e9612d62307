import type { Refused } from "../../model/base/refusal.ts";
import { HttpRefusal } from "../http/errors.ts";
import { type Exchange, whenOver } from "../http/relay.ts";
import type { Leader, Leadership } from "../loop/leader.ts";

const CHECK_EVERY_MS = 250;

/** How long a request has to say its last words, or to finish, before its connection is closed. */
const GRACE_MS = 1_000;

/** Long enough to ride out a reload. With the times above, it stays within the five seconds that are promised. */
const UNCHECKED_MS = 3_000;

const NOT_LEADING = "this server no longer leads; try again";

/** Throws the refusal if the request's credential no longer gives it what it was let in with. */
export type Check = (leader: Leader) => unknown;

/** One request's right to go on. */
export class Authorization {
  private readonly controller = new AbortController();

  constructor(
    private readonly exchange: Pick<Exchange, "request" | "response">,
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
 * Every request that is let in holds a pass until its reply or its connection ends, and its credential is checked again
 * for as long as that takes. Standbys forward to the leader, so this ends a request whichever server took it.
 */
export class Authorizations {
  private readonly held = new Set<Authorization>();
  private readonly timer = setInterval(() => this.checkAll(), CHECK_EVERY_MS).unref();
  private ledAtMs = performance.now();

  /** `hasPeers`: other servers may share the store, and take access back while this one is cut off from it. */
  constructor(
    private readonly leadership: Pick<Leadership, "current">,
    private readonly hasPeers: boolean,
  ) {}

  issue(exchange: Pick<Exchange, "request" | "response">, check: Check): Authorization {
    const authorization = new Authorization(exchange, check);
    if (exchange.request.socket.destroyed) return authorization;
    this.held.add(authorization);
    whenOver(exchange, () => this.held.delete(authorization));
    return authorization;
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private checkAll(): void {
    const role = this.leadership.current();
    if (role.role === "leader") this.ledAtMs = performance.now();
    else if (!this.hasPeers || performance.now() - this.ledAtMs < UNCHECKED_MS) return;
    for (const authorization of this.held) {
      const refusal =
        role.role === "leader"
          ? authorization.refusal(role.leader)?.refusal
          : { code: "unavailable" as const, message: NOT_LEADING };
      if (!refusal) continue;
      this.held.delete(authorization);
      authorization.revoke(refusal);
    }
  }
}
