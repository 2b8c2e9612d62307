import { once } from "node:events";
import { existsSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { describeCode, describeError } from "../../platform/errors.ts";
import { askOnce } from "../ipc/json-lines.ts";
import type { AttemptPort, OwnListeners } from "../ipc/messages.ts";
import { LOOPBACKS, type Loopback, listenersOn, listenersReachedAt, SEES_LISTENERS } from "../os/listeners.ts";

/** A socket never passes to another attempt, so this only bounds the memory kept for attempts that have ended. */
const REMEMBER_MS = 60_000;

export interface PortConnection {
  socket: Socket;
  /** Whether a living process of the attempt still has the listener that took the connection. */
  isStillServed(): Promise<boolean>;
}

/** Connects to ports on the node's loopback, which all tasks and daemons share, only where the attempt itself listens. */
export class AttemptPorts {
  private readonly known = new Map<string, OwnListeners>();

  constructor(private readonly launcherPath: string) {}

  /** A program that listens on `localhost` may have taken either loopback address. `signal` also ends the socket. */
  async connect(target: AttemptPort, signal: AbortSignal): Promise<PortConnection> {
    // A launcher outlives an upgrade, and one of release 0.1.0 cannot be asked.
    const canTell = SEES_LISTENERS && existsSync(this.launcherPath);
    let failure: unknown;
    for (const host of LOOPBACKS) {
      try {
        if (!canTell) return { socket: await dial(host, target.port, signal), isStillServed: async () => true };
        const inodes = await this.ownListenersAt(host, target);
        if (inodes.length > 0) return await this.connectTo(host, target, inodes, signal);
      } catch (error) {
        failure ??= error;
      }
    }
    throw failure ?? new Error(describeCode("ECONNREFUSED"));
  }

  private async connectTo(
    host: Loopback,
    target: AttemptPort,
    inodes: number[],
    signal: AbortSignal,
  ): Promise<PortConnection> {
    const socket = await dial(host, target.port, signal);
    // Another program may have taken the port in between.
    await this.ownListenersAt(host, target).catch((error) => {
      socket.destroy();
      throw error;
    });
    const isStillServed = async (): Promise<boolean> =>
      (await this.ask(target)).inodes.some((inode) => inodes.includes(inode));
    return { socket, isStillServed };
  }

  /** The attempt's listeners at that address. Rejects if a connection could reach another program's. */
  private async ownListenersAt(host: Loopback, target: AttemptPort): Promise<number[]> {
    const inodes = listenersReachedAt(host, await listenersOn(target.port)).map(({ inode }) => inode);
    const areAmong = (own: OwnListeners | undefined): boolean => inodes.every((inode) => own?.inodes.includes(inode));
    if (areAmong(this.known.get(keyOf(target)))) return inodes;
    const own = await this.ask(target);
    if (areAmong(own)) return inodes;
    throw new Error(
      own.hasHidden
        ? "the node cannot tell whether the program that listens there is this task's, since its agent may not trace all of the task's processes"
        : "the program that listens there is not one of this task's processes; have the task listen on a port that is free",
    );
  }

  private async ask(target: AttemptPort): Promise<OwnListeners> {
    const own = await askOnce<AttemptPort, OwnListeners>(this.launcherPath, target).catch((error) => {
      throw new Error(`its launcher: ${describeError(error)}`);
    });
    const key = keyOf(target);
    if (!this.known.has(key)) setTimeout(() => this.known.delete(key), REMEMBER_MS).unref();
    this.known.set(key, own);
    return own;
  }
}

function keyOf({ attempt, port }: AttemptPort): string {
  return `${attempt} ${port}`;
}

async function dial(host: Loopback, port: number, signal: AbortSignal): Promise<Socket> {
  const socket = connect({ host, port, signal, allowHalfOpen: true, noDelay: true }).on("error", () => undefined);
  await once(socket, "connect");
  return socket;
}
