import type { Refusal, RefusalCode } from "../../model/base/refusal.ts";

/** A server said no. Nothing changed, unless `mayHaveTakenEffect`. */
export class RefusedError extends Error {
  override readonly name = "RefusedError";
  readonly code: RefusalCode;
  readonly details: Record<string, unknown>;

  constructor(
    refusal: Refusal,
    readonly mayHaveTakenEffect = false,
  ) {
    super(refusal.message);
    this.code = refusal.code;
    this.details = refusal.details ?? {};
  }
}

/** No server answered. Nothing changed, unless `mayHaveTakenEffect`. */
export class UnreachableError extends Error {
  override readonly name = "UnreachableError";

  constructor(
    message: string,
    readonly mayHaveTakenEffect = false,
  ) {
    super(message);
  }
}

/** A server, an agent or the network went away in mid-session. */
export class BrokenSessionError extends UnreachableError {}

/** A task's output or files could not be delivered whole. What could be, was. */
export class IncompleteError extends Error {
  override readonly name = "IncompleteError";
}
