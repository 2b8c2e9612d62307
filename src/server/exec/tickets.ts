import { randomUUID } from "node:crypto";
import type { Cancel } from "../../model/base/host.ts";
import type { AttemptId } from "../../model/base/ids.ts";
import type { SessionRequest } from "../../model/job/session-spec.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import { HttpRefusal } from "../http/errors.ts";

const TICKET_MS = 30_000;
const MAX_BYTES_PER_USER = 64 * 1024 * 1024;
const OVERHEAD_BYTES = 1024;

export interface Grant {
  user: string;
  node: string;
  attempt: AttemptId;
  session: SessionRequest;
}

/** Sessions that have been granted and not yet opened. An upgrade has no body, and a ticket is good only once. */
export class Tickets {
  private readonly issued = new Map<string, { grant: Grant; drop: Cancel }>();
  private readonly memory = new FairLimiter({ perUser: MAX_BYTES_PER_USER });

  issue(grant: Grant, requestBytes: number): string {
    const release = this.memory.tryTake(grant.user, requestBytes + OVERHEAD_BYTES);
    if (!release) throw new HttpRefusal("over_limit", "you have too many unopened sessions");
    const ticket = randomUUID();

    const drop = (): void => {
      clearTimeout(timer);
      this.issued.delete(ticket);
      release();
    };
    const timer = setTimeout(drop, TICKET_MS).unref();
    this.issued.set(ticket, { grant, drop });
    return ticket;
  }

  redeem(ticket: string, user: string): Grant {
    const issued = this.issued.get(ticket);
    if (issued?.grant.user !== user) throw new HttpRefusal("not_found", "the session's ticket was used or has expired");
    issued.drop();
    return issued.grant;
  }
}
