import type { Session } from "../../src/model/wire/web-api.ts";
import { Observable, useObservable } from "../state/observable.ts";

/**
 * The session is sent in a header, and never as a cookie: a browser would add that to other pages' requests, and share
 * it with every port of the host. Services' pages cannot read this storage, as the proxy gives them no origin.
 */

const KEY = "berth.session";

function stored(): Session | null {
  try {
    const found = JSON.parse(localStorage.getItem(KEY) ?? "null") as Session | null;
    return found?.user.name ? found : null;
  } catch {
    return null;
  }
}

export const session = new Observable(stored());
addEventListener("storage", ({ key }) => key === KEY && session.set(stored()));

export function setSession(next: Session | null): void {
  if (next) localStorage.setItem(KEY, JSON.stringify(next));
  else localStorage.removeItem(KEY);
  session.set(next);
}

/** For hiding what would be refused: whether the user is an administrator, or else that owner. The server decides. */
export function useRights(): (owner?: string) => boolean {
  const user = useObservable(session)?.user;
  return (owner) => user !== undefined && (user.admin || user.name === owner);
}
