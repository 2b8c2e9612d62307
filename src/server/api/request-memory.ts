import type { FastifyRequest } from "fastify";
import type { Cancel } from "../../model/base/host.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import { HttpRefusal } from "../http/errors.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The body flows on as it arrives, and is never held. */
    streamsBody?: boolean;
    /** The handler reads and checks the body, and paces that work. */
    pacesItself?: boolean;
  }
}

const MIB = 1024 * 1024;

/** What even an empty request takes until it is answered. */
const REQUEST_BYTES = 16 * 1024;

const MAX_BYTES_FOR_ONE = 32 * MIB;

/** Beyond this each user has one request at a time, so that no number of floods shuts a quiet user out. */
const MAX_BYTES_FOR_ALL = 128 * MIB;

/** Counts the memory of the changes that each user has under way, so that a flood is refused and nobody else is. */
export class RequestMemory {
  private readonly bytes = new FairLimiter({ total: MAX_BYTES_FOR_ALL, perUser: MAX_BYTES_FOR_ONE });

  /** Throws the refusal, or returns what to call once the request has been answered. */
  admit(user: string, bodyBytes: number): Cancel {
    const bytes = REQUEST_BYTES + bodyBytes;
    if (this.bytes.heldBy(user) > 0 && !this.bytes.canTake(user, bytes))
      throw new HttpRefusal("unavailable", `${user} has too many requests under way; send fewer at once`);
    return this.bytes.lend(user, bytes);
  }
}

/** A longer body is a list of items, which the preparer counts as it arrives. */
export function maxBufferedBytes({ headers }: FastifyRequest): number {
  const declared = headers["transfer-encoding"] ? Number.POSITIVE_INFINITY : Number(headers["content-length"] ?? 0);
  return Math.min(declared, LIMITS.specBytes);
}
