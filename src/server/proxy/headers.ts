import type { IncomingHttpHeaders } from "node:http";
import { unescape as decode } from "node:querystring";
import { containsToken } from "../../platform/network/tokens.ts";

/** What a replica may see of a request, and what a browser may be told by a replica. */

export const TOKEN_PARAMETER = "berth_token";

/** Berth's own headers and cookies. */
const OURS = /^\s*(__host-|__secure-)?berth[-_]/i;

/**
 * Services share an origin with each other and with Berth. Without `allow-same-origin`, a page of theirs gets an
 * origin of its own: it cannot read Berth's pages, answers or storage, and its requests are cross-site ones.
 */
const SANDBOX = "sandbox allow-scripts allow-forms allow-popups allow-modals allow-downloads";

/** These would hold for the whole origin. */
const ORIGIN_WIDE = [
  "service-worker-allowed",
  "clear-site-data",
  "strict-transport-security",
  "alt-svc",
  "nel",
  "report-to",
  "accept-ch",
  "set-login",
];

function holdsToken(value: string): boolean {
  const basic = /^Basic +(\S+)$/i.exec(value)?.[1];
  return containsToken(basic ? Buffer.from(basic, "base64").toString() : decode(value));
}

/** Whatever holds any of Berth's tokens is left out, whether or not it was used to get in. */
export function withoutCredentials({ cookie, ...rest }: IncomingHttpHeaders): IncomingHttpHeaders {
  const headers = Object.entries(rest).filter(([name, value]) => !OURS.test(name) && !holdsToken(String(value)));
  const cookies = cookie?.split(";").filter((pair) => !OURS.test(pair) && !holdsToken(pair)) ?? [];
  return { ...Object.fromEntries(headers), ...(cookies.length > 0 && { cookie: cookies.join(";").trim() }) };
}

/** Takes a query with its `?`, and leaves the other parameters as they were written. */
export function queryWithoutCredentials(query: string): string {
  if (query === "") return query;
  const pairs = query.slice(1).split("&");
  const kept = pairs.filter((pair) => !pair.startsWith(`${TOKEN_PARAMETER}=`) && !holdsToken(pair));
  return kept.length > 0 ? `?${kept.join("&")}` : "";
}

/** Keeps what an answer can do to a browser within the service's own `prefix`. */
export function confine(headers: IncomingHttpHeaders, prefix: string): void {
  for (const name of ORIGIN_WIDE) delete headers[name];
  headers["content-security-policy"] = [SANDBOX, headers["content-security-policy"]].filter(Boolean).join(", ");
  headers["x-content-type-options"] = "nosniff";
  const cookies = headers["set-cookie"]?.filter((cookie) => !OURS.test(cookie));
  if (!cookies) return;
  headers["set-cookie"] = cookies.map(
    (cookie) => `${cookie.replace(/;\s*(path|domain)\s*=[^;]*/gi, "")}; Path=${prefix}`,
  );
}

/** A client that follows a redirect within one host sends its token again, so this would act in the caller's name. */
export function keepFromApi(headers: IncomingHttpHeaders, requestUrl: string): void {
  const { location } = headers;
  if (location === undefined || !URL.canParse(location, requestUrl)) return;
  const { hostname, pathname } = new URL(location, requestUrl);
  if (hostname === new URL(requestUrl).hostname && decode(pathname).startsWith("/v1/")) delete headers.location;
}

/** A replica that knows nothing of its prefix redirects to paths without it. */
export function restorePrefix(headers: IncomingHttpHeaders, prefix: string): void {
  const { location = "" } = headers;
  if (/^\/(?!\/)/.test(location) && !location.startsWith(`${prefix}/`)) headers.location = prefix + location;
}
