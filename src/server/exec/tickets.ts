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
  private readonly issued = new Map<string, { grant: Grant; release: Cancel; timer: NodeJS.Timeout }>();
  private readonly memory = new FairLimiter({ perUser: MAX_BYTES_PER_USER });

  issue(grant: Grant, requestBytes: number): string {
    const release = this.memory.tryTake(grant.user, requestBytes + OVERHEAD_BYTES);
    if (!release) throw new HttpRefusal("over_limit", "you have too many unopened sessions");
    const ticket = randomUUID();

    this.issued.set(ticket, { grant, release, timer: setTimeout(() => this.drop(ticket), TICKET_MS).unref() });
    return ticket;
  }

  redeem(ticket: string, user: string): Grant {
    const grant = this.issued.get(ticket)?.grant;
    if (grant?.user !== user) throw new HttpRefusal("not_found", "the session's ticket was used or has expired");
    this.drop(ticket);
    return grant;
  }

  private drop(ticket: string): void {
    const entry = this.issued.get(ticket);
    if (!entry) return;

    clearTimeout(entry.timer);
    this.issued.delete(ticket);
    entry.release();
  }
}
