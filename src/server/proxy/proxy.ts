import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { owns } from "../../model/records/ownership.ts";
import type { Route } from "../../model/records/service.ts";
import type { ClusterIdentity } from "../../model/records/stored-state.ts";
import { systemClock } from "../../platform/clock.ts";
import { sha256 } from "../../platform/hash.ts";
import type { AuthContext } from "../auth/authorizations.ts";
import { bearerToken, holderOf } from "../auth/users.ts";
import { HttpRefusal, unwrap } from "../http/errors.ts";
import { type Exchange, endToEnd, type Hop, hasBody, relay, Unanswered, whenOver } from "../http/relay.ts";
import type { Leader } from "../loop/leader.ts";
import { Balancer } from "./balancer.ts";
import {
  confine,
  keepFromApi,
  queryWithoutCredentials,
  restorePrefix,
  TOKEN_PARAMETER,
  withoutCredentials,
} from "./headers.ts";
import type { ProxyLimiter } from "./limiter.ts";
import { CALLER_HEADER, isForwarded, originOf } from "./origin.ts";
import type { ProxiedRequest } from "./proxied-request.ts";
import type { RoutedRequest } from "./routed-request.ts";
import { Tunnels } from "./tunnels.ts";

export const SERVICES_PATH = "/services/";

const SERVICE_URL = /^\/services\/([^/?]*)([^?]*)(.*)$/s;

/** Requests that change nothing, and so may be sent again although a replica may have seen them. */
const SAFE_METHODS = ["GET", "HEAD", "OPTIONS"];

/** A request that kills its replica must not go round them all. */
const MAX_SENDINGS = 3;

/** Serves `/services/NAME/` on the leader. */
export class ServiceProxy {
  readonly tunnels: Tunnels;
  private readonly balancer: Balancer;

  constructor(
    private readonly context: AuthContext,
    private readonly standbySecret: string,
    private readonly limiter: ProxyLimiter,
  ) {
    this.tunnels = new Tunnels(context.leadership);
    this.balancer = new Balancer(context.leadership, systemClock, (attempt) => this.tunnels.cut(attempt));
  }

  async serve(leader: Leader, exchange: Exchange): Promise<void> {
    const { request, response, upgrade } = exchange;
    const [, name = "", path = "", query = ""] = SERVICE_URL.exec(request.url ?? "") ?? [];
    const route = unwrap(await this.balancer.find(name));
    const caller = this.authenticate(exchange, query, route, leader);
    // Links that are relative to a service's first page work only below the slash.
    if (path === "" && !upgrade) return void response.writeHead(308, { location: `${name}/${query}` }).end();
    if (request.socket.destroyed) return;
    const proxied = this.limiter.admit(caller, exchange);
    const routed = unwrap(this.balancer.admit(route, caller));
    whenOver(exchange, () => routed.end());
    const hop = this.hop(request, route, (path || "/") + queryWithoutCredentials(query), caller);
    await proxied.during(this.deliver(exchange, routed, proxied, hop));
  }

  close(): void {
    this.balancer.stop();
    this.tunnels.cut();
  }

  /** Returns the user against whose limits the request counts. It lasts only as long as the caller would be let in. */
  private authenticate(exchange: Exchange, query: string, route: Route, leader: Leader): string {
    const { identity, authorizations } = this.context;
    const caller = authenticateCaller(exchange.request, query, route, identity, leader);
    authorizations.issue(exchange, (now) =>
      authenticateCaller(exchange.request, query, this.balancer.latest(route), identity, now),
    );
    return caller;
  }

  private hop(request: IncomingMessage, { name, settings: { stripPrefix } }: Route, path: string, caller: string): Hop {
    const prefix = SERVICES_PATH + name;
    const { forwarded: _, "x-forwarded-prefix": __, ...headers } = endToEnd(request);
    const origin = originOf(request, this.standbySecret);
    const host = origin["x-forwarded-host"]?.toString();
    const isFromStandby = isForwarded(request, this.standbySecret);
    return {
      path: stripPrefix ? path : prefix + path,
      headers: withoutCredentials({
        ...headers,
        ...origin,
        host,
        ...(stripPrefix && { "x-forwarded-prefix": prefix }),
      }),
      amend(answer: IncomingHttpHeaders): void {
        confine(answer, prefix);
        if (stripPrefix) restorePrefix(answer, prefix);
        keepFromApi(answer, `http://${host}${request.url}`);
        if (isFromStandby) answer[CALLER_HEADER] = caller;
      },
    };
  }

  private async deliver(exchange: Exchange, routed: RoutedRequest, proxied: ProxiedRequest, hop: Hop): Promise<void> {
    const repeatable = SAFE_METHODS.includes(exchange.request.method ?? "") && !hasBody(exchange);
    let sendingsLeft = repeatable ? MAX_SENDINGS : 1;
    for (let failure: string | undefined; ; ) {
      const target = unwrap(await routed.next(failure));
      const whole = { ...hop, ...this.tunnels.to(target), onward: proxied, back: () => proxied };
      try {
        return await proxied.sendTo(target.node, () => relay(exchange, whole));
      } catch (error) {
        if (!(error instanceof Unanswered)) throw error;
        failure = error.message;
        if (error.sent && --sendingsLeft === 0) {
          throw new HttpRefusal(
            "unavailable",
            `the replica on ${target.node} took the request but gave no answer: ${failure}`,
          );
        }
      }
    }
  }
}

/**
 * Lets a request in to a service, or refuses it. Returns the user against whose limits it counts, which is the
 * service's owner if it has the service's own token or needs none.
 */
function authenticateCaller(
  request: IncomingMessage,
  query: string,
  { job, name, owner, tokenHash, settings }: Route,
  identity: ClusterIdentity,
  leader: Leader,
): string {
  if (leader.lookups.userNamed(owner)?.disabled)
    throw new HttpRefusal("unauthenticated", `${name} is closed, since its owner, ${owner}, is disabled`);
  if (!settings.auth) return owner;
  const inQuery = new URLSearchParams(query).get(TOKEN_PARAMETER);
  const token = inQuery ?? request.headers["berth-token"]?.toString() ?? bearerToken(request);
  if (sha256(token) === tokenHash) return owner;
  // A page can read its own address, so a user's token, which is good for far more, is not taken from there.
  if (inQuery !== null) throw new HttpRefusal("unauthenticated", `${TOKEN_PARAMETER} takes only the token of ${name}`);
  const holder = holderOf(token, identity, leader);
  if (typeof holder !== "object")
    throw new HttpRefusal("unauthenticated", `the token is neither a user's nor that of ${name}`);
  if (owns(holder, { id: job, user: owner }) || settings.auth === "users") return holder.name;
  throw new HttpRefusal(
    "forbidden",
    `${name} is ${owner}'s, and takes only their token and its own; ask them for its token, or to set auth: users`,
  );
}
