import type { Agent, IncomingHttpHeaders } from "node:http";
import type { Socket } from "node:net";
import { agentTrusting } from "../../platform/network/dial.ts";
import { HttpRefusal } from "../http/errors.ts";
import { type Exchange, endToEnd, relay } from "../http/relay.ts";
import type { ProxyLimiter } from "./limiter.ts";
import { CALLER_HEADER, FORWARDED_HEADER, originOf } from "./origin.ts";
import type { ProxiedRequest } from "./proxied-request.ts";

/** A standby's connections to one leader. */
export class Forwarder {
  private readonly target: URL;
  private readonly agent: Promise<Agent>;
  private readonly upgraded = new Set<Socket>();
  private isCut = false;

  constructor(
    readonly leaderUrl: string,
    trusted: string[],
    private readonly proof: string,
    private readonly limiter: ProxyLimiter,
  ) {
    this.target = new URL(leaderUrl);
    this.agent = agentTrusting(this.target, trusted);
  }

  async forward(exchange: Exchange): Promise<void> {
    const { request, upgrade } = exchange;
    const { socket } = request;
    const { protocol, hostname, port, host } = this.target;
    const agent = await this.agent;
    if (this.isCut) throw this.unreachable("it no longer leads");
    // The name in the Host header is the one for which the leader's certificate is checked.
    const headers = { ...endToEnd(request), ...originOf(request, this.proof), host, [FORWARDED_HEADER]: this.proof };
    const hop = { protocol, hostname: hostname.replace(/^\[|\]$/g, ""), port, agent, headers };
    const back = (answer: IncomingHttpHeaders): ProxiedRequest | undefined => this.limitResponse(exchange, answer);
    await relay(exchange, { ...hop, back }).catch((error: Error) => {
      throw error instanceof HttpRefusal ? error : this.unreachable(error.message);
    });
    if (upgrade && !socket.destroyed) this.upgraded.add(socket.once("close", () => this.upgraded.delete(socket)));
  }

  /** Requests that have had no answer yet are refused as `unavailable`; streams and WebSockets break. */
  cut(): void {
    this.isCut = true;
    for (const socket of this.upgraded) socket.destroy();
    this.agent.then((agent) => agent.destroy()).catch(() => {});
  }

  /** A service's answer that nobody reads stays here after the leader is done with it. */
  private limitResponse(exchange: Exchange, answer: IncomingHttpHeaders): ProxiedRequest | undefined {
    const caller = answer[CALLER_HEADER];
    delete answer[CALLER_HEADER];
    return typeof caller === "string" ? this.limiter.admit(caller, exchange) : undefined;
  }

  private unreachable(reason: string): HttpRefusal {
    return new HttpRefusal("unavailable", `this standby had no answer from the leader at ${this.leaderUrl}: ${reason}`);
  }
}
