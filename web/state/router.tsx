import type { ComponentProps, MouseEvent, ReactNode } from "react";
import { Observable, useObservable } from "./observable.ts";

/** An address only ever chooses what is shown. None makes a change, since any site can send a browser to one. */

const BASE = "/ui";

export type Query = Record<string, string | number | boolean | null | undefined>;

const address = new Observable(location.href);

/** Counts moves through the history, at each of which a view starts afresh from its address. */
export const visits = new Observable(0);

function arrive(): void {
  address.set(location.href);
  visits.set(visits.get() + 1);
}

addEventListener("popstate", arrive);

/** Leaves out what is empty or false. */
export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value === 0 || Boolean(value));
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${path}?${text}` : path;
}

export function navigate(to: string): void {
  const samePage = new URL(BASE + to, location.href).pathname === location.pathname;
  history.pushState(null, "", BASE + to);
  arrive();
  if (!samePage) document.querySelector("main")?.scrollTo(0, 0);
}

/** Changes some parameters of the view, without a new entry in the history. */
export function setQuery(changes: Query): void {
  const query = { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes };
  history.replaceState(null, "", withQuery(location.pathname, query));
  address.set(location.href);
}

export function useAddress(): { path: string; query: URLSearchParams } {
  const { pathname, searchParams } = new URL(useObservable(address));
  return { path: pathname.slice(BASE.length), query: searchParams };
}

export function Link({ to, ...rest }: { to: string } & ComponentProps<"a">): ReactNode {
  const follow = (event: MouseEvent): void => {
    if (event.button !== 0 || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  };
  return <a {...rest} href={BASE + to} onClick={follow} />;
}
