import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { Server as TlsServer } from "node:tls";
import type { Cancel } from "../../model/base/host.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import { HttpRefusal } from "./errors.ts";

/**
 * How long nothing may move: of a body or a reply in JSON, and of a bundle or a backup. Node looks at a write's progress
 * only once in each such period, so a reply has up to twice as long.
 */
export const TIMEOUT_MS = { message: 30_000, transfer: 300_000 } as const;

/** Ceilings that bound memory where descriptors are plentiful. */
const MAX_FOR_ONE = 4_096;
const MAX_SPARE = 2_048;
const MAX_SENT_AHEAD = 1_024;

/** What each user may still have once all together hold their part of the descriptors. */
const ALWAYS_FOR_ONE = 16;

interface Connection {
  socket: Socket;
  /** Its latest user, or else where it comes from. */
  owner: string;
  /** Set while a request keeps it from being closed. It gives back what the request's user was charged. */
  release: Cancel | undefined;
}

/**
 * Shares the server's descriptors. A connection is *held* while a request that has shown its right is being answered,
 * and each user may hold only so many. Any other is *spare*: it is idle, or unauthenticated, or its reply only waits to be
 * taken. When there are too many of those, whoever has most loses the oldest.
 */
export class Connections {
  private readonly all = new Map<Socket, Connection>();
  /** By owner, oldest first. */
  private readonly spare = new Map<string, Set<Connection>>();
  private spareCount = 0;
  private readonly held: FairLimiter;
  private sentAhead = 0;
  private readonly maxSpare: number;
  private readonly maxForOne: number;

  /** A request can take a second descriptor: on a standby, or for a tunnel. Nodes and the store need theirs too. */
  constructor(openFiles: number) {
    const part = (fraction: number, max: number): number => Math.min(Math.floor(openFiles * fraction), max);
    this.maxForOne = part(1 / 4, MAX_FOR_ONE);
    this.maxSpare = part(1 / 8, MAX_SPARE);
    this.held = new FairLimiter({ total: part(3 / 8, openFiles), perUser: this.maxForOne });
  }

  watch(server: Server): void {
    server.on("connection", (socket: Socket) => this.add(socket));
    if (!(server instanceof TlsServer)) return;
    // Node does not say which plain socket a secure one is made from.
    const handshaking = new Map<string, Socket>();
    const endsOf = ({ localAddress, remoteAddress, remotePort }: Socket): string =>
      `${localAddress} ${remoteAddress} ${remotePort}`;
    server.on("connection", (plain: Socket) => {
      const ends = endsOf(plain);
      handshaking.set(ends, plain);
      plain.once("close", () => handshaking.get(ends) === plain && handshaking.delete(ends));
    });
    server.prependListener("secureConnection", (secure: Socket) => {
      const plain = handshaking.get(endsOf(secure));
      if (plain) this.remove(plain);
      this.add(secure);
    });
  }

  /** Serves a connection's requests one at a time, so that it never has more than one reply in memory. */
  inOrder({ socket }: IncomingMessage, response: ServerResponse, serve: () => void): void {
    const begin = (): void => {
      if (socket.timeout) socket.setTimeout(0);
      serve();
    };
    if (response.socket) begin();
    else if (this.sentAhead >= MAX_SENT_AHEAD || socket.destroyed) socket.destroy();
    else {
      const leave = (): void => {
        this.sentAhead--;
        socket.off("close", leave);
      };
      this.sentAhead++;
      socket.setMaxListeners(0).once("close", leave);
      response.once("socket", () => {
        if (socket.destroyed) return;
        leave();
        // Node is still handing the socket over.
        process.nextTick(begin);
      });
    }
  }

  /** Until the reply is complete, or for good if the connection is upgraded. Throws if `user` holds too many. */
  hold({ socket }: IncomingMessage, response: ServerResponse, user?: string): void {
    const connection = this.all.get(socket);
    if (!connection) return;
    const own = user === undefined ? 0 : this.held.heldBy(user);
    const isCrowded = user !== undefined && own >= ALWAYS_FOR_ONE && !this.held.canTake(user);
    this.detach(connection);
    connection.owner = user === undefined ? connection.owner : `user ${user}`;
    if (own >= this.maxForOne || isCrowded) {
      this.makeSpare(connection);
      throw new HttpRefusal("unavailable", `${user} has ${own} requests and streams under way; send fewer at once`);
    }
    const release = user === undefined ? (): void => {} : this.held.lend(user, 1);
    connection.release = release;
    response.on("prefinish", () => {
      if (connection.release !== release) return;
      this.detach(connection);
      this.makeSpare(connection);
      if (socket.writableLength > 0) socket.setTimeout(TIMEOUT_MS.message);
    });
  }

  /** A node's tunnel comes here a second time, when it becomes a task's connection. */
  private add(socket: Socket): void {
    this.remove(socket);
    if (socket.destroyed) return;
    const connection: Connection = { socket, owner: `address ${socket.remoteAddress}`, release: undefined };
    this.all.set(socket, connection);
    socket.once("close", () => this.remove(socket));
    this.makeSpare(connection);
  }

  private remove(socket: Socket): void {
    const connection = this.all.get(socket);
    if (connection) this.detach(connection);
    this.all.delete(socket);
  }

  /** Leaves it neither held nor spare. */
  private detach(connection: Connection): void {
    connection.release?.();
    connection.release = undefined;
    const own = this.spare.get(connection.owner);
    if (!own?.delete(connection)) return;
    this.spareCount--;
    if (own.size === 0) this.spare.delete(connection.owner);
  }

  private makeSpare(connection: Connection): void {
    this.spare.set(connection.owner, (this.spare.get(connection.owner) ?? new Set<Connection>()).add(connection));
    if (++this.spareCount <= this.maxSpare) return;
    const [oldest] = [...this.spare.values()].reduce((most, each) => (each.size > most.size ? each : most));
    if (oldest) this.remove(oldest.socket.destroy());
  }
}
