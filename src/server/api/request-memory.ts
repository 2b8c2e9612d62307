import type { FastifyRequest } from "fastify";
import type { Cancel } from "../../model/base/host.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { HttpRefusal } from "../http/errors.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The body flows on as it arrives, and is never held. */
    streamsBody?: boolean;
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
  private readonly heldBy = new Map<string, number>();
  private heldBytes = 0;

  /** Throws the refusal, or returns what to call once the request has been answered. */
  admit(user: string, bodyBytes: number): Cancel {
    const own = this.heldBy.get(user) ?? 0;
    const bytes = REQUEST_BYTES + bodyBytes;
    if (own > 0 && (own + bytes > MAX_BYTES_FOR_ONE || this.heldBytes + bytes > MAX_BYTES_FOR_ALL))
      throw new HttpRefusal("unavailable", `${user} has too many requests under way; send fewer at once`);
    this.charge(user, bytes);
    return () => this.charge(user, -bytes);
  }

  private charge(user: string, bytes: number): void {
    const own = (this.heldBy.get(user) ?? 0) + bytes;
    if (own > 0) this.heldBy.set(user, own);
    else this.heldBy.delete(user);
    this.heldBytes += bytes;
  }
}

/** A longer body is a list of items, which the preparer counts as it arrives. */
export function maxBufferedBytes({ headers }: FastifyRequest): number {
  const declared = headers["transfer-encoding"] ? Number.POSITIVE_INFINITY : Number(headers["content-length"] ?? 0);
  return Math.min(declared, LIMITS.specBytes);
}
