import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws";
import type { Link } from "../../model/host.ts";
import { type AgentMessage, PROTOCOL_VERSION, type ServerMessage } from "../../model/protocol.ts";
import { agentMessageSchema } from "../../model/protocol-schema.ts";
import type { Decider } from "../decider.ts";
import { authenticateAgent, bearerToken } from "../http/access.ts";
import { validate } from "../http/validation.ts";
import { mayJoinAs } from "../member-tokens.ts";
import type { Services } from "../services.ts";
import { deliveriesOf } from "./deliveries.ts";

const MIB = 1024 * 1024;

/** A `hello` after an outage carries the short output of every attempt that ended during it. */
const LARGEST_FRAME_BYTES = 128 * MIB;

/** An agent that lets this much wait is dropped. It loses nothing: its next `hello` is answered with the difference. */
const LARGEST_BACKLOG_BYTES = 64 * MIB;

/** How long an agent has to take the last message of a connection that the server closes. */
const CLOSE_PATIENCE_MS = 1_000;

/** Agents' WebSockets: authenticated, checked for form, bounded, and handed to the decider. */
export class AgentGateway {
  private readonly sockets = new WebSocketServer({ noServer: true, maxPayload: LARGEST_FRAME_BYTES });

  constructor(private readonly services: Services) {}

  accept(decider: Decider, request: IncomingMessage, socket: Duplex, head: Buffer): void {
    authenticateAgent(request, this.services.identity, decider);
    this.sockets.handleUpgrade(request, socket, head, (webSocket) =>
      this.serve(decider, webSocket, bearerToken(request)),
    );
  }

  close(): void {
    for (const socket of this.sockets.clients) socket.terminate();
  }

  private serve(decider: Decider, socket: WebSocket, token: string): void {
    const { identity, log } = this.services;
    const link = this.linkTo(socket);
    const peer = decider.connect(link);
    const deliveries = deliveriesOf(decider);
    let node: string | undefined;
    socket.on("error", (err) => log.warn({ err }, "an agent's connection failed"));
    socket.once("close", () => peer.closed());
    socket.on("message", (data) => {
      if (socket.readyState !== socket.OPEN) return;
      let message = readMessage(data.toString());
      if (message.type === "hello" && !mayJoinAs(token, identity, message.info.fleet, message.name))
        message = { type: "refused", message: "this token is for another --name or --fleet", final: true };
      if (message.type === "hello") node ??= message.name;
      if ("exited" in message) message.exited = message.exited.map((exit) => deliveries.vet(node ?? "", exit));
      if (message.type !== "refused") return peer.receive(message);
      log.warn({ reason: message.message }, "refused an agent");
      link.send(message);
      link.close();
    });
  }

  private linkTo(socket: WebSocket): Link<ServerMessage> {
    return {
      send: (message) => {
        if (socket.readyState !== socket.OPEN) return;
        if (socket.bufferedAmount <= LARGEST_BACKLOG_BYTES) return socket.send(JSON.stringify(message));
        this.services.log.warn({ backlogBytes: socket.bufferedAmount }, "dropped an agent that is not reading");
        socket.terminate();
      },
      close: () => {
        socket.close();
        setTimeout(() => socket.terminate(), CLOSE_PATIENCE_MS).unref();
      },
    };
  }
}

/** The message, or the refusal of it. A bad `hello` would be as bad on the next connection. */
function readMessage(text: string): AgentMessage | Extract<ServerMessage, { type: "refused" }> {
  let sent: { type?: unknown; protocol?: unknown } | null = null;
  try {
    sent = JSON.parse(text);
    if (sent?.type !== "hello" || sent.protocol === PROTOCOL_VERSION) return validate(agentMessageSchema, sent);
    const versions = `the agent speaks protocol ${Number(sent.protocol)} and the server ${PROTOCOL_VERSION}`;
    return { type: "refused", message: `${versions}; install the same version of Berth on both`, final: true };
  } catch (error) {
    const problem = error instanceof SyntaxError ? "it is not JSON" : (error as Error).message;
    return { type: "refused", message: `the agent's message is malformed: ${problem}`, final: sent?.type === "hello" };
  }
}
