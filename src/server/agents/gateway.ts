import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { type WebSocket, WebSocketServer } from "ws";
import type { z } from "zod";
import type { Link, Peer } from "../../model/base/host.ts";
import type { BridgeMessage, ToBridge } from "../../model/wire/kube-protocol.ts";
import { type AgentMessage, PROTOCOL_VERSION, type ServerMessage } from "../../model/wire/protocol.ts";
import { agentMessageSchema, bridgeMessageSchema } from "../../model/wire/protocol-schema.ts";
import type { AuthContext } from "../auth/authorizations.ts";
import { authenticateAgent, authenticateBridge, isJoinedNode, nodeSecretHash } from "../auth/machines.ts";
import type { Exchange } from "../http/relay.ts";
import { validate } from "../http/validation.ts";
import type { Leader } from "../loop/leader.ts";
import { receivedBlobsOf, THE_BRIDGE } from "./received-blobs.ts";

const MIB = 1024 * 1024;

/** A bridge's `sync` has every pod. An agent's messages are far smaller, whatever its tasks do. */
const LARGEST_FRAME_BYTES = 128 * MIB;

/** An agent that lets this much wait is dropped. It loses nothing: its next `hello` is answered with the difference. */
const LARGEST_BACKLOG_BYTES = 64 * MIB;

/** How long an agent has to take the last message of a connection that the server closes. */
const CLOSE_TIMEOUT_MS = 1_000;

type Refusal = Extract<ServerMessage, { type: "refused" }>;

/** `greeting` is the type of the message that has the version, and all that the sender holds. */
interface Protocol<Message> {
  who: string;
  greeting: string;
  schema: z.ZodType<Message>;
}

const AGENT: Protocol<AgentMessage> = { who: "agent", greeting: "hello", schema: agentMessageSchema };
const BRIDGE: Protocol<BridgeMessage> = { who: "bridge", greeting: "sync", schema: bridgeMessageSchema };

/** The WebSockets of agents and of the bridge: authenticated, checked for form, bounded, and handed to the leader. */
export class AgentGateway {
  private readonly sockets = new WebSocketServer({ noServer: true, maxPayload: LARGEST_FRAME_BYTES });

  constructor(private readonly context: AuthContext) {}

  accept(leader: Leader, request: IncomingMessage, socket: Duplex, head: Buffer): void {
    if (this.dismiss(leader, request, socket, head)) return;
    const proof = authenticateAgent(request, this.context.identity, leader);
    const received = receivedBlobsOf(leader);
    let node: string | undefined;
    const read = (text: string): AgentMessage | Refusal => {
      const message = readMessage(AGENT, text);
      if (message.type === "hello") node ??= message.name;
      if ("uploads" in message) message.uploads = message.uploads?.map((each) => received.verify(node ?? "", each));
      return message;
    };
    this.sockets.handleUpgrade(request, socket, head, (webSocket) =>
      this.serve(webSocket, leader, (link) => leader.connect(link, proof), read),
    );
  }

  acceptBridge(leader: Leader, exchange: Exchange): void {
    const { request } = exchange;
    const { identity, authorizations } = this.context;
    authenticateBridge(request, identity, leader);
    authorizations.issue(exchange, (now) => authenticateBridge(request, identity, now));
    const received = receivedBlobsOf(leader);
    const read = (text: string): BridgeMessage | Refusal => {
      const message = readMessage(BRIDGE, text);
      if ("uploads" in message) message.uploads = message.uploads.map((each) => received.verify(THE_BRIDGE, each));
      return message;
    };
    this.sockets.handleUpgrade(request, request.socket, Buffer.alloc(0), (webSocket) =>
      this.serve(webSocket, leader, (link) => leader.connectBridge(link), read),
    );
  }

  close(): void {
    for (const socket of this.sockets.clients) socket.terminate();
  }

  /** Tells a removed node so in the protocol's words, on which it ends its tasks, whatever token it has. */
  private dismiss(leader: Leader, request: IncomingMessage, socket: Duplex, head: Buffer): boolean {
    const secretHash = nodeSecretHash(request);
    const removal = secretHash && !isJoinedNode(request, leader) && leader.lookups.removalOf(secretHash);
    if (!removal) return false;
    this.sockets.handleUpgrade(request, socket, head, (webSocket) => {
      const link = this.linkTo(webSocket.on("error", () => undefined));
      webSocket.pause();
      link.send({ type: "refused", ...removal });
      link.close();
    });
    return true;
  }

  private serve<Message extends { type: string }>(
    socket: WebSocket,
    leader: Leader,
    connect: (link: Link<ToBridge>) => Peer<Message>,
    read: (text: string) => Message | Refusal,
  ): void {
    const { log } = this.context;
    const link = this.linkTo(socket);
    const peer = connect(link);
    socket.on("error", (err) => log.warn({ err }, "an agent's connection failed"));
    socket.once("close", () => peer.closed());
    socket.on("message", (data) => {
      if (socket.readyState !== socket.OPEN) return;
      const message = read(data.toString());
      if (!isRefusal(message)) return peer.receive(message);
      log.warn({ reason: message.message }, "refused an agent");
      link.send(message);
      link.close();
    });
    applyBackpressure(socket, leader);
  }

  private linkTo(socket: WebSocket): Link<ToBridge> {
    return {
      send: (message) => {
        if (socket.readyState !== socket.OPEN) return;
        if (socket.bufferedAmount <= LARGEST_BACKLOG_BYTES) return socket.send(JSON.stringify(message));
        this.context.log.warn({ backlogBytes: socket.bufferedAmount }, "dropped an agent that is not reading");
        socket.terminate();
      },
      backlogBytes: () => socket.bufferedAmount,
      close: () => {
        socket.close();
        setTimeout(() => socket.terminate(), CLOSE_TIMEOUT_MS).unref();
      },
    };
  }
}

function isRefusal(message: { type: string }): message is Refusal {
  return message.type === "refused";
}

/** The message, or the refusal of it. A bad greeting would be as bad on the next connection. */
function readMessage<Message>({ who, greeting, schema }: Protocol<Message>, text: string): Message | Refusal {
  let sent: { type?: unknown; protocol?: unknown } | null = null;
  try {
    sent = JSON.parse(text);
    if (sent?.type !== greeting || sent.protocol === PROTOCOL_VERSION) return validate(schema, sent);
    const versions = `the ${who} speaks protocol ${Number(sent.protocol)} and the server ${PROTOCOL_VERSION}`;
    return { type: "refused", message: `${versions}; install the same version of Berth on both`, final: true };
  } catch (error) {
    const problem = error instanceof SyntaxError ? "it is not JSON" : (error as Error).message;
    return {
      type: "refused",
      message: `the ${who}'s message is malformed: ${problem}`,
      final: sent?.type === greeting,
    };
  }
}

/** How far a connection may be ahead of the commits. */
const WINDOW_BYTES = 1024 * 1024;

/** What even the shortest message takes while it waits. */
const MESSAGE_BYTES = 512;

const OVERLOAD_PAUSE_MS = 100;

/** Reads a socket no faster than its messages are committed. The rest waits with its sender, and nothing is lost. */
function applyBackpressure(socket: WebSocket, leader: Leader): void {
  let aheadBytes = 0;
  const catchUp = async (): Promise<void> => {
    socket.pause();
    // A read is answered after all that came before it.
    while (!(await leader.read(() => null)).ok && socket.readyState === socket.OPEN) await sleep(OVERLOAD_PAUSE_MS);
    aheadBytes = 0;
    socket.resume();
  };
  socket.on("message", (data: Buffer) => {
    aheadBytes += MESSAGE_BYTES + data.length;
    if (aheadBytes > WINDOW_BYTES && !socket.isPaused && socket.readyState === socket.OPEN) void catchUp();
  });
}
