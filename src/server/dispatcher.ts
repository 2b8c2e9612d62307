import { EventEmitter, once } from "node:events";
import type { IncomingMessage, Server } from "node:http";
import type { Cancel } from "../model/base/host.ts";
import type { Health } from "../model/wire/api.ts";
import { API_VERSION, API_VERSION_HEADER } from "../model/wire/api-version.ts";
import { sha256 } from "../platform/hash.ts";
import { scrub } from "../platform/log.ts";
import { deriveSecret } from "../platform/network/tokens.ts";
import { openFilesLimit } from "../platform/os/files.ts";
import { AgentGateway } from "./agents/gateway.ts";
import type { Api } from "./api/api.ts";
import { paceAnonymous } from "./api/user-limits.ts";
import { admitNode } from "./auth/machines.ts";
import { admitUser } from "./auth/users.ts";
import { ExecSessions, TICKETS_PATH } from "./exec/sessions.ts";
import { ApiRelay, CALLS_PATH } from "./http/api-relay.ts";
import { TIMEOUT_MS } from "./http/connections.ts";
import { HttpRefusal, sendJson, sendRefusal, toRefusal } from "./http/errors.ts";
import { type Exchange, upgradeExchange } from "./http/relay.ts";
import type { Role } from "./loop/leader.ts";
import { METRICS_PATH, MetricsEndpoint } from "./metrics/endpoint.ts";
import { Forwarder } from "./proxy/forwarder.ts";
import { ProxyLimiter } from "./proxy/limiter.ts";
import { FORWARDED_HEADER } from "./proxy/origin.ts";
import { SERVICES_PATH, ServiceProxy } from "./proxy/proxy.ts";
import { TUNNELS_PATH } from "./proxy/tunnels.ts";
import { addRoutes, emptyApp } from "./routes/app.ts";
import type { ServerContext } from "./routes/context.ts";
import { isPagePath, servePage } from "./web/page.ts";

const AGENTS_PATH = "/v1/agent";
const BRIDGE_PATH = "/v1/bridge";
const HEALTH_PATH = "/healthz";
const OPENAPI_PATH = "/v1/openapi.json";

/** How long a request waits for a role: enough to ride out a reload, and still a quick answer in an outage. */
const ROLE_TIMEOUT_MS = 1_000;

/** How long replies that are already on their way get when the server stops. */
const LINGER_MS = 500;

type Serving = Exclude<Role, { role: "none" }>;

/** Sends each request where this server's role says: to the API, to a service, to the leader, or back with the reason. */
export class Dispatcher {
  private readonly app: Api;
  private starting: PromiseLike<unknown> | undefined;
  private readonly gateway: AgentGateway;
  private readonly proxy: ServiceProxy;
  private readonly proxyLimiter: ProxyLimiter;
  private readonly metrics: MetricsEndpoint;
  private readonly sessions: ExecSessions;
  private readonly apiRelay = new ApiRelay();
  private readonly standbySecret: string;

  private readonly stopWatching: Cancel;
  private readonly roleChanges = new EventEmitter().setMaxListeners(0);
  private forwarder: Forwarder | undefined;
  private document: Promise<Buffer> | undefined;

  /** `trusted` has the fingerprints of the certificates by which a standby knows its leader. */
  constructor(
    private readonly server: Server,
    private readonly context: ServerContext,
    private readonly trusted: string[],
  ) {
    const { log, leadership } = context;
    this.app = emptyApp(log);
    addRoutes(this.app, context);
    this.starting = this.app.ready().then(() => {
      this.starting = undefined;
    });
    this.gateway = new AgentGateway(context);
    this.standbySecret = deriveSecret(context.identity.privateKey, "forwarded");
    this.proxyLimiter = new ProxyLimiter(openFilesLimit(), context.pacer);
    this.proxy = new ServiceProxy(context, this.standbySecret, this.proxyLimiter);
    this.metrics = new MetricsEndpoint(context);
    this.sessions = new ExecSessions(this.proxy.tunnels, context.pacer);
    this.stopWatching = leadership.watch((role) => this.roleChanged(role));
    server.on("error", (err) => log.warn({ err }, "could not accept a connection"));
    for (const each of [server, this.apiRelay.server]) this.listenTo(each);
  }

  private listenTo(server: Server): void {
    const { log, connections } = this.context;
    connections.watch(server);
    const take = (exchange: Exchange): void => {
      this.serve(exchange).catch((error: unknown) => sendRefusal(exchange.response, toRefusal(error, log)));
    };
    // All sockets are read before any request is served. Running one step for many requests keeps its code in the
    // processor's cache, which saves about a tenth of a busy server's time.
    server.on("request", (request, response) =>
      connections.inOrder(request, response, () => setImmediate(take, { request, response })),
    );
    server.on("upgrade", (request, socket, head) => {
      // One that comes while an earlier request on its connection is being answered cannot be answered itself.
      try {
        take(upgradeExchange(request, head));
      } catch {
        socket.destroy();
      }
    });
  }

  async close(): Promise<void> {
    this.stopWatching();
    this.forwarder?.cut();
    this.gateway.close();
    this.sessions.close();
    this.apiRelay.cut();
    const idle = setInterval(() => this.server.closeIdleConnections(), 10);
    await new Promise((resolve) => {
      this.server.close(resolve);
      setTimeout(resolve, LINGER_MS).unref();
    });
    clearInterval(idle);
    this.proxy.close();
    this.server.closeAllConnections();
  }

  private async serve(exchange: Exchange): Promise<void> {
    const { request, response, upgrade } = exchange;
    const path = pathOf(request);
    if (path.startsWith("/v1/")) response.setHeader(API_VERSION_HEADER, API_VERSION);
    if (upgrade !== undefined && upgrade !== protocolAt(path)) {
      const takers = "only /v1/agent, /v1/bridge and services take an Upgrade header, for a WebSocket";
      throw new HttpRefusal("invalid", `${takers}; use plain HTTP/1.1 here`);
    }
    if (isPublic(path)) await paceAnonymous();
    if (path === OPENAPI_PATH) {
      this.document ??= import("./routes/openapi.ts")
        .then(({ describeApi }) => describeApi(this.context))
        .then((document) => Buffer.from(JSON.stringify(document)));
      return sendJson(response, 200, await this.document);
    }
    if (isPagePath(path)) return servePage(path, request, response);
    if (path === METRICS_PATH) return this.metrics.serve(request, response);
    if (this.starting) await this.starting;
    const current = this.currentRole(request);
    const role = current.role === "none" ? await this.roleFor(request) : current;
    // Its caller has left meanwhile, so nothing would ever tell that it is over and give back what it took.
    if (request.socket.destroyed) return;
    if (path === HEALTH_PATH) {
      // Still 200 while the blob store fails: all else is served, and no other server would do better.
      const health: Health = { role: role.role };
      return sendJson(response, 200, { ...health, blobs: this.context.blobs.failure });
    }
    this.holdConnection(exchange, path, role);
    if (role.role === "standby") return this.forwarderTo(role.leaderUrl).forward(exchange);
    if (path.startsWith(SERVICES_PATH)) return this.proxy.serve(role.leader, exchange);
    if (upgrade === undefined) return this.app.routing(request, response);
    if (path === BRIDGE_PATH) return this.gateway.acceptBridge(role.leader, exchange);
    if (path === AGENTS_PATH) return this.gateway.accept(role.leader, request, request.socket, Buffer.alloc(0));
    if (path.startsWith(TICKETS_PATH)) {
      const { user, authorization } = admitUser(exchange, this.context, role.leader);
      this.context.connections.hold(request, response, user.name);
      const grant = this.context.tickets.redeem(path.slice(TICKETS_PATH.length), user.name);
      return this.sessions.serve(grant, role.leader, exchange, authorization.revoked);
    }
    const node = admitNode(exchange, this.context, role.leader);
    if (path.startsWith(CALLS_PATH)) return this.apiRelay.accept(path.slice(CALLS_PATH.length), node, exchange);
    this.proxy.tunnels.accept(path.slice(TUNNELS_PATH.length), node, exchange);
  }

  /** Nodes and services have bounds of their own. A leader holds a user's connection once it knows the user. */
  private holdConnection({ request, response, upgrade }: Exchange, path: string, { role }: Serving): void {
    const { connections } = this.context;
    const isUsers = ![SERVICES_PATH, AGENTS_PATH, BRIDGE_PATH].some((prefix) => path.startsWith(prefix));
    if (!isUsers) connections.hold(request, response);
    else if (role === "standby") {
      connections.hold(request, response, `the token ${sha256(request.headers.authorization ?? "").slice(0, 8)}`);
      // The leader's ending of a reply that nobody reads would wait here behind that very reply.
      if (!upgrade) response.setTimeout(TIMEOUT_MS.transfer, () => response.writableNeedDrain && response.destroy());
    }
  }

  private async roleFor(request: IncomingMessage): Promise<Serving> {
    const deadlineMs = performance.now() + ROLE_TIMEOUT_MS;
    for (;;) {
      const role = this.currentRole(request);
      if (role.role !== "none") return role;
      const leftMs = deadlineMs - performance.now();
      if (leftMs <= 0) throw new HttpRefusal(role.code, scrub(role.reason));
      await once(this.roleChanges, "change", { signal: AbortSignal.timeout(Math.ceil(leftMs)) }).catch(() => {});
    }
  }

  /** A request is forwarded once at most, so that a wrong address cannot make a loop. */
  private currentRole(request: IncomingMessage): Role {
    const role = this.context.leadership.current();
    if (role.role !== "standby" || !(FORWARDED_HEADER in request.headers)) return role;
    const reason = "the request was forwarded to a server that does not lead; if this lasts, check each --advertise";
    return { role: "none", code: "unavailable", reason };
  }

  /** Whoever is still waiting on a former leader, which may be paused for ever, is set free to try again. */
  private roleChanged(role: Role): void {
    if (role.role !== "standby" || role.leaderUrl !== this.forwarder?.leaderUrl) {
      this.forwarder?.cut();
      this.forwarder = undefined;
    }
    if (role.role === "standby") this.apiRelay.cut();
    this.roleChanges.emit("change");
  }

  private forwarderTo(leaderUrl: string): Forwarder {
    if (this.forwarder?.leaderUrl !== leaderUrl) {
      this.forwarder?.cut();
      this.forwarder = new Forwarder(leaderUrl, this.trusted, this.standbySecret, this.proxyLimiter);
    }
    return this.forwarder;
  }
}

/** The one protocol, if any, to which a request for that path may switch. */
function protocolAt(path: string): string | undefined {
  if ([TUNNELS_PATH, TICKETS_PATH, CALLS_PATH].some((prefix) => path.startsWith(prefix))) return "berth-tunnel";
  return path === AGENTS_PATH || path === BRIDGE_PATH || path.startsWith(SERVICES_PATH) ? "websocket" : undefined;
}

function isPublic(path: string): boolean {
  return path === HEALTH_PATH || path === OPENAPI_PATH || isPagePath(path);
}

function pathOf(request: IncomingMessage): string {
  return (request.url ?? "").split("?", 1)[0] as string;
}
