import { descriptorLimits } from "../../model/base/descriptors.ts";
import type { Cancel } from "../../model/base/host.ts";
import { roughLength } from "../../model/base/rough-length.ts";
import type { Order } from "../../model/wire/protocol.ts";
import { FairLimiter, limiterWithReserve } from "../../platform/fairness/fair-limiter.ts";

/** A user has this many calls from one agent on the way, or fewer if their orders are long. */
const DIALS_PER_USER = 8;
const ORDER_BYTES_PER_DIAL = 128 * 1024;

/** What users may have open on one agent or on the bridge. The server asks for no more, so the other end never runs out. */
export class NodeLimits {
  readonly tails: FairLimiter;
  readonly reads: FairLimiter;
  readonly sessions: FairLimiter;
  /** By the service's owner. */
  readonly serviceConnections: FairLimiter;
  private readonly dials = new FairLimiter({ perUser: DIALS_PER_USER });

  constructor(openFiles: number) {
    const capacity = descriptorLimits(openFiles);
    this.tails = limiterWithReserve(capacity.tails);
    this.reads = limiterWithReserve(capacity.reads);
    this.sessions = limiterWithReserve(capacity.sessions);
    this.serviceConnections = limiterWithReserve(capacity.serviceConnections);
  }

  /** Each call costs both ends a handshake, and another user's would wait behind a thousand. */
  takeDialSlot(user: string, order: Partial<Order>, signal?: AbortSignal): Promise<Cancel> {
    return this.dials.take(user, Math.ceil(roughLength(order) / ORDER_BYTES_PER_DIAL), signal);
  }
}
