import type { ServerResponse } from "node:http";
import type { Log } from "../../model/base/host.ts";
import { InputError, REFUSAL_STATUS, type Refusal, type RefusalCode, type Result } from "../../model/base/refusal.ts";
import { scrub } from "../../platform/log.ts";
import { StoreError } from "../../store/store.ts";

/** Carries a refusal out of a route. */
export class HttpRefusal extends Error {
  readonly refusal: Refusal;

  constructor(code: RefusalCode, message: string, details?: Refusal["details"]) {
    super(message);
    this.refusal = details ? { code, message, details } : { code, message };
  }
}

export function unwrap<T>(result: Result<T>): T {
  if (result.ok) return result.value;
  const { code, message, details } = result.refusal;
  throw new HttpRefusal(code, message, details);
}

/** What to tell the caller. Anything unforeseen is logged, and its text kept from them. */
export function toRefusal(error: unknown, log: Log): Refusal {
  if (error instanceof HttpRefusal) return error.refusal;
  if (error instanceof InputError) return { code: "invalid", message: error.message };
  if (error instanceof StoreError) {
    return { code: error.kind === "full" ? "storage_full" : "unavailable", message: scrub(error.message) };
  }
  log.error({ err: error }, "a request hit a bug");
  return { code: "internal", message: "the request tripped a bug in the server, whose log has the details" };
}

/** Answers a request that does not reach the API's routes. */
export function sendRefusal(response: ServerResponse, refusal: Refusal): void {
  if (response.headersSent) response.destroy();
  else sendJson(response, REFUSAL_STATUS[refusal.code], { error: refusal });
}

/** A buffer is JSON already, which many responses can share. */
export function sendJson(response: ServerResponse, status: number, body: object): void {
  response.statusCode = status;
  response.setHeader("content-type", "application/json; charset=utf-8");
  response.end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
}
