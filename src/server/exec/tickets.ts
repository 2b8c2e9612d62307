import { randomUUID } from "node:crypto";
import type { AttemptId } from "../../model/base/ids.ts";
import type { SessionRequest } from "../../model/job/session-spec.ts";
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
  private readonly issued = new Map<string, { grant: Grant; bytes: number; timer: NodeJS.Timeout }>();
  private readonly bytesByUser = new Map<string, number>();

  issue(grant: Grant, requestBytes: number): string {
    const bytes = requestBytes + OVERHEAD_BYTES;
    const held = (this.bytesByUser.get(grant.user) ?? 0) + bytes;
    if (held > MAX_BYTES_PER_USER) throw new HttpRefusal("over_limit", "you have too many unopened sessions");
    const ticket = randomUUID();
    this.bytesByUser.set(grant.user, held);
    this.issued.set(ticket, { grant, bytes, timer: setTimeout(() => this.drop(ticket), TICKET_MS).unref() });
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
    const { user } = entry.grant;
    clearTimeout(entry.timer);
    this.issued.delete(ticket);
    this.bytesByUser.set(user, (this.bytesByUser.get(user) ?? 0) - entry.bytes);
  }
}
