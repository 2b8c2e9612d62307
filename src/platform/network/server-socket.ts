import type { Agent as HttpAgent } from "node:http";
import { WebSocket } from "ws";
import type { Link, Peer } from "../../model/base/host.ts";
import type { ServerMessage } from "../../model/wire/protocol.ts";
import { describeError, errorCode } from "../errors.ts";
import { parseMessage } from "../streams/json.ts";
import { UNTRUSTED_SERVER } from "./dial.ts";
import { errorMessage } from "./responses.ts";
import { parseToken } from "./tokens.ts";

const LONGEST_FRAME_BYTES = 128 * 1024 * 1024;
type Refusal = Extract<ServerMessage, { type: "refused" }>;

/** The WebSocket of an agent or of the bridge. A failure reaches the peer as a refusal, and then as the closing. */
export function dialSocket<Incoming, Outgoing>(
  url: URL,
  { pool, token, headers }: { pool: HttpAgent | undefined; token: string; headers?: Record<string, string> },
  peer: Peer<Incoming | Refusal>,
): Link<Outgoing> & { localAddress(): string } {
  const socket = new WebSocket(url, {
    agent: pool,
    headers: { ...headers, authorization: `Bearer ${token}` },
    perMessageDeflate: false,
    maxPayload: LONGEST_FRAME_BYTES,
  });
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
    const advice = `; --token-file must hold this cluster's ${parseToken(token)?.kind ?? "join"}.token`;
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
