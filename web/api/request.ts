import { RefusedError, UnreachableError } from "../../src/client/transport/errors.ts";
import type { ErrorBody } from "../../src/model/wire/api.ts";
import { Observable } from "../state/observable.ts";
import { session, setSession } from "./session.ts";

const PATIENCE_MS = 15_000;
const CHANGE_PATIENCE_MS = 45_000;
const CHANGE_TRIES = 4;
const RETRY_MS = 1_000;

/** Counts the changes made from this page, after each of which everything shown is read again. */
export const changesMade = new Observable(0);

export function isOutage(error: unknown): boolean {
  return error instanceof UnreachableError || (error instanceof RefusedError && error.code === "unavailable");
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

function unreachable(): never {
  throw new UnreachableError("no answer came");
}

/** Resolves only to a success. Without a `token` it speaks for the session, which a refusal of that ends. */
export async function open(path: string, init: RequestInit, token?: string): Promise<Response> {
  const used = session.get();
  const headers = { ...init.headers, authorization: `Bearer ${token ?? used?.token}` };
  const options: RequestInit = { ...init, headers, credentials: "omit", redirect: "error", cache: "no-store" };
  const response = await fetch(`/v1${path}`, options).catch(unreachable);
  if (response.ok) return response;
  const { error } = (await response.json().catch(unreachable)) as Partial<ErrorBody>;
  if (error?.code === "unauthenticated" && token === undefined && session.get() === used) setSession(null);
  throw new RefusedError(error ?? unreachable());
}

export async function read(path: string): Promise<string> {
  return (await open(path, { signal: AbortSignal.timeout(PATIENCE_MS) })).text().catch(unreachable);
}

/** Repeats the request through a short outage, with one key, so that it takes effect once. */
export async function send<Reply>(method: string, path: string, value: unknown = {}, token?: string): Promise<Reply> {
  const headers = { "content-type": "application/json", "idempotency-key": crypto.randomUUID() };
  for (let tries = 1; ; tries++) {
    try {
      const signal = AbortSignal.timeout(CHANGE_PATIENCE_MS);
      const response = await open(path, { method, headers, body: JSON.stringify(value), signal }, token);
      const reply = (await response.json().catch(unreachable)) as Reply;
      changesMade.set(changesMade.get() + 1);
      return reply;
    } catch (error) {
      if (!isOutage(error)) throw error;
      if (tries === CHANGE_TRIES)
        throw new UnreachableError(`${(error as Error).message}; this may or may not have been done`);
      await sleep(RETRY_MS);
    }
  }
}
