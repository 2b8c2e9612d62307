import type { Agent, IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { ProxyServer } from "httpxy";
import { agentTrusting } from "../../platform/dial.ts";
import { HttpRefusal } from "./errors.ts";

export const FORWARDED_HEADER = "berth-forwarded";

/** A standby's connections to one leader. */
export class Forwarder {
  private readonly route: Promise<{ proxy: ProxyServer; agent: Agent }>;
  private readonly webSockets = new Set<Duplex>();
  private isCut = false;

  constructor(
    readonly leaderUrl: string,
    trusted: string[],
  ) {
    this.route = openRoute(new URL(leaderUrl), trusted);
  }

  async request(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const proxy = await this.proxy();
    if (request.destroyed) return;
    await proxy.web(request, response).catch((error: Error) => {
      request.resume();
      throw this.unreachable(error.message);
    });
  }

  async upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    const proxy = await this.proxy();
    if (socket.destroyed) return;
    this.webSockets.add(socket.once("close", () => this.webSockets.delete(socket)));
    // It may fail after the handshake, when an answer in HTTP would be taken for frames.
    await proxy.ws(request, socket as Socket, {}, head).catch(() => socket.destroy());
  }

  /** Requests that have had no answer yet are refused as `unavailable`; streams and WebSockets break. */
  cut(): void {
    this.isCut = true;
    for (const socket of this.webSockets) socket.destroy();
    this.route.then(
      ({ agent }) => agent.destroy(),
      () => {},
    );
  }

  private async proxy(): Promise<ProxyServer> {
    const { proxy } = await this.route;
    if (this.isCut) throw this.unreachable("it no longer leads");
    return proxy;
  }

  private unreachable(reason: string): HttpRefusal {
    return new HttpRefusal("unavailable", `this standby had no answer from the leader at ${this.leaderUrl}: ${reason}`);
  }
}

async function openRoute(target: URL, trusted: string[]): Promise<{ proxy: ProxyServer; agent: Agent }> {
  const [{ createProxyServer }, agent] = await Promise.all([import("httpxy"), agentTrusting(target, trusted)]);
  const proxy = createProxyServer({
    target: { protocol: target.protocol, hostname: target.hostname.replace(/^\[|\]$/g, ""), port: target.port },
    agent,
    // The name in the Host header is the one for which the leader's certificate is checked.
    headers: { host: target.host, [FORWARDED_HEADER]: "1" },
  });
  // A stream of output must be announced to the leader although its task has printed nothing yet.
  proxy.on("proxyReq", (outgoing, request) => {
    if (request.headers["transfer-encoding"]) outgoing.flushHeaders();
  });
  // Node lets a connection stay half open. Neither side of a WebSocket may outlive the other.
  proxy.on("proxyReqWs", (outgoing, _request, socket) => {
    socket.once("close", () => outgoing.destroy());
    outgoing.once("upgrade", (_response, leader: Socket) => {
      socket.once("close", () => leader.destroy()).once("end", () => leader.destroySoon());
      leader.once("close", () => socket.destroySoon());
    });
  });
  return { proxy, agent };
}
