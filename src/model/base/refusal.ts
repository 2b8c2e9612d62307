/** Each way to say no, with its HTTP status. */
export const REFUSAL_STATUS = {
  invalid: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  over_limit: 422,
  /** The request tripped a bug. Repeating it would trip it again. */
  internal: 500,
  /** The request may or may not have taken effect. Repeat it with the same key. */
  unavailable: 503,
  storage_full: 507,
} as const;

export type RefusalCode = keyof typeof REFUSAL_STATUS;

/** Also the body of every error response, as `{ "error": Refusal }`. */
export interface Refusal {
  code: RefusalCode;
  message: string;
  details?: Record<string, unknown>;
}

export type Refused = { ok: false; refusal: Refusal };
export type Result<T> = { ok: true; value: T } | Refused;

export function ok<T>(value: T): Result<T> {
  return { ok: true, value };
}

export function refuse(code: RefusalCode, message: string, details?: Record<string, unknown>): Refused {
  return { ok: false, refusal: details ? { code, message, details } : { code, message } };
}

/** A person's mistake, in words meant for that person: shown as it is, never with a stack trace. */
export class InputError extends Error {}

/** An agent's node has been removed, or its fleet no longer has it. */
export class Dismissed extends Error {}

/** For what only a bug can make false. It stays on in production. */
export function assert(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Error(`assertion failed: ${message}`);
}

/** Why a server is unavailable for a while after a boot. */
export const AWAITING_CLOCK = "the machine has just booted, and the server is waiting a moment to be sure of its clock";

/** Throws, for use in an expression. */
export function fail(problem: string): never {
  throw new InputError(problem);
}
