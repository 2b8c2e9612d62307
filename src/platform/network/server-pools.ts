import { type ClientRequest, type Agent as HttpAgent, request } from "node:http";
import { WebSocket } from "ws";
import type { Link, Peer } from "../../model/base/host.ts";
import type { ServerMessage } from "../../model/wire/protocol.ts";
import { describeError, errorCode } from "../errors.ts";
import { parseMessage } from "../streams/json.ts";
import { agentFor, UNTRUSTED_SERVER } from "./dial.ts";
import { errorMessage } from "./responses.ts";
import { parseToken } from "./tokens.ts";

const LONGEST_FRAME_BYTES = 128 * 1024 * 1024;
type Refusal = Extract<ServerMessage, { type: "refused" }>;

/** How an agent or the bridge reaches its servers: a pool of connections for each, by URL. */
export class ServerPools {
  /** `headers` go with every request. */
  static async open(
    urls: string[],
    token: string,
    headers: Record<string, string> = {},
    tunnel?: string,
  ): Promise<ServerPools> {
    const pools = urls.map(async (url) => [url, await agentFor(new URL(url), token, tunnel)] as const);
    return new ServerPools(new Map(await Promise.all(pools)), token, { ...headers, authorization: `Bearer ${token}` });
  }

  private constructor(
    readonly byUrl: ReadonlyMap<string, HttpAgent>,
    private readonly token: string,
    private readonly headers: Record<string, string>,
  ) {}

  request(url: string, method: string, path: string, signal?: AbortSignal): ClientRequest {
    const headers = { ...this.headers, "content-type": "application/octet-stream" };
    return request(new URL(path, url), { method, headers, agent: this.byUrl.get(url), signal });
  }

  /** The request that carries a task's output. A server that answers before its end wants no more. */
  openStream(url: string, token: string): ClientRequest {
    const post = this.request(url, "POST", `/v1/agent/streams/${encodeURIComponent(token)}`);
    post.on("error", () => undefined);
    return post.on("response", (response) => {
      response.resume();
      if (!post.writableEnded) post.destroy();
    });
  }

  close(): void {
    for (const pool of this.byUrl.values()) pool.destroy();
  }

  /** Opens a WebSocket. A failure reaches the peer as a refusal, and then as the closing. */
  dial<Incoming, Outgoing>(
    url: string,
    path: string,
    peer: Peer<Incoming | Refusal>,
  ): Link<Outgoing> & { localAddress(): string } {
    const options = { agent: this.byUrl.get(url), headers: this.headers, perMessageDeflate: false };
    const socket = new WebSocket(new URL(path, url), { ...options, maxPayload: LONGEST_FRAME_BYTES });
    const refuse = (message: string, final: boolean): void => peer.receive({ type: "refused", message, final });
    let address = "";
    socket.on("upgrade", (response) => {
      address = response.socket.localAddress ?? "";
    });
    socket.on("message", (frame) => {
      const message = parseMessage<Incoming>(String(frame));
      if (message) peer.receive(message);
      else refuse("it sent something that is not Berth's protocol", false);
    });
    socket.on("unexpected-response", async (_, response) => {
      const badToken = response.statusCode === 401 || response.statusCode === 403;
      const advice = `; --token-file must hold this cluster's ${parseToken(this.token)?.kind ?? "join"}.token`;
      refuse(`${await errorMessage(response)}${badToken ? advice : ""}`, badToken);
    });
    socket.on("error", (error) => refuse(describeError(error), errorCode(error) === UNTRUSTED_SERVER));
    socket.on("close", () => peer.closed());
    return {
      send(message: Outgoing): void {
        if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
      },
      close: () => socket.terminate(),
      localAddress: () => address,
    };
  }
}
