import type { Start } from "../../core/state/outbox.ts";
import { tooLong } from "../../model/base/expansion.ts";
import type { Clock } from "../../model/base/host.ts";
import type { Hash } from "../../model/base/ids.ts";
import type { Payload } from "../../model/job/spec.ts";
import type { Point } from "../../model/job/sweep.ts";
import { A_LAUNCH, pointLength } from "../../model/submission/launch-size.ts";
import type { BridgeOrder } from "../../model/wire/kube-protocol.ts";
import type { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import type { ContentCache } from "./content-cache.ts";

const MIB = 1024 * 1024;

/** How much the other end is expected to keep for one connection. */
const MAX_KEPT = { payloads: 256, bytes: 16 * MIB };

/** Only a workflow's values can make a payload larger than a specification. */
const A_PAYLOAD = { what: "the job with its values", most: 16 * MIB };

/** For a start's own values and secrets, as they are written. That may take more than they do in a process. */
const MAX_OWN_BYTES = 8 * MIB;

const FIXED_BYTES = 1024;
const PEER_BYTES = 100;

export interface StartHost {
  clock: Clock;
  contents: ContentCache;
  /** The bytes of each user's large starts that are on their way to any node. */
  largeStarts: FairLimiter;
  /** Null if this server's key does not open it. */
  openSecret(secret: { user: string; name: string; sealed: string }): string | null;
}

export interface Loaded {
  payload: { value: Payload; size: number };
  point: Point;
  /** About what its orders will take. */
  bytes: number;
}

/** Turns the core's starts into one connection's orders, and knows which payloads the other end has. */
export class StartWriter {
  private readonly sent = new Set<Hash>();
  private sentBytes = 0;

  constructor(private readonly host: StartHost) {}

  /** Throws an `InputError` for a start that is too large for any process. */
  async load({ user, payload: hash, items, position, sealed, gang }: Start): Promise<Loaded> {
    const { contents } = this.host;
    const payload = await contents.get<Payload>(hash, user);
    if (payload.size > A_PAYLOAD.most) throw tooLong(A_PAYLOAD);
    const point = items === null ? { item: null } : await contents.point(items, position, user);
    if (pointLength(point) > A_LAUNCH.most) throw tooLong(A_LAUNCH);
    let own = items === null ? 0 : Buffer.byteLength(JSON.stringify(point));
    for (const name in sealed) own += name.length + (sealed[name]?.length ?? 0);
    if (own > MAX_OWN_BYTES) throw tooLong(A_LAUNCH);
    const bytes = FIXED_BYTES + own + PEER_BYTES * (gang?.peers.length ?? 0) + (this.sent.has(hash) ? 0 : payload.size);
    return { payload, point, bytes };
  }

  write(start: Start, { payload, point }: Loaded): BridgeOrder[] {
    const { user, sealed } = start;
    const orders: BridgeOrder[] = [];
    if (!this.sent.has(start.payload)) {
      if (this.sent.size === MAX_KEPT.payloads || this.sentBytes + payload.size > MAX_KEPT.bytes) {
        this.sent.clear();
        this.sentBytes = 0;
        orders.push({ type: "dropPayloads" });
      }
      orders.push({ type: "payload", hash: start.payload, payload: payload.value });
      this.sent.add(start.payload);
      this.sentBytes += payload.size;
    }
    const secrets = Object.fromEntries(
      Object.entries(sealed).map(([name, text]) => [
        name,
        text === null ? null : this.host.openSecret({ user, name, sealed: text }),
      ]),
    );
    // Changed in place, as nothing else holds it: a copy of so wide an object costs more than its placement did.
    orders.push(Object.assign(start, point, { secrets, items: undefined, sealed: undefined }));
    return orders;
  }
}
