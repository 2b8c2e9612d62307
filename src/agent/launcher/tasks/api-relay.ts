import { randomBytes } from "node:crypto";
import { chmodSync, chownSync, closeSync, openSync } from "node:fs";
import { STATUS_CODES } from "node:http";
import { connect, createServer, type Socket } from "node:net";
import { basename, dirname } from "node:path";
import { fileURLToPath } from "node:url";
import type { Cancel } from "../../../model/base/host.ts";
import type { AttemptId } from "../../../model/base/ids.ts";
import { REFUSAL_STATUS, type Refusal } from "../../../model/base/refusal.ts";
import { type FairLimiter, limiterWithReserve } from "../../../platform/fairness/fair-limiter.ts";
import type { CallHeader } from "../../ipc/messages.ts";
import type { Account } from "../../os/accounts.ts";
import { KNOWS_PEERS, peerOf } from "../processes/descriptors.ts";

/** Versions of Node differ in how they pad a shorter abstract name, and then cannot reach each other. */
const NAME_BYTES = 107;

/** A refused caller gets time to read why, unless too many others are doing so. */
const REFUSAL_LINGER_MS = 5_000;
const MOST_LINGERING = 16;

const NOT_A_TASK: Refusal = {
  code: "forbidden",
  message: "BERTH_SOCKET serves only the processes of a running task, under its account",
};

const TOO_MANY: Refusal = {
  code: "over_limit",
  message: "your tasks on this node have as many connections to BERTH_SOCKET as one user's may; close some first",
};

/** Abstract, so that it needs no directory that every account can enter, and no private /tmp hides it. */
const SOCKET = `@${`berth-${randomBytes(NAME_BYTES).toString("hex")}`.slice(0, NAME_BYTES)}`;

/** How a task on the node itself calls Berth. */
export const API_VARIABLES: Record<string, string> = {
  BERTH_COMMAND: fileURLToPath(new URL("./bin/berth", import.meta.url)),
  BERTH_NODEJS: process.execPath,
  ...(KNOWS_PEERS && { BERTH_SOCKET: SOCKET }),
};

export interface Caller extends CallHeader {
  user: string;
}

/**
 * Relays tasks' API calls to the agent, each in its attempt's name. The launcher runs it, so that tasks keep it over an
 * agent's restart. One listener serves all tasks, so that a task that never calls costs nothing.
 */
export class ApiRelay {
  private readonly calls = new Map<AttemptId, Set<Socket>>();
  private readonly limiter: FairLimiter;
  private readonly lingering = new Set<Socket>();

  constructor(
    private readonly agentSocket: string,
    mostCalls: number,
  ) {
    this.limiter = limiterWithReserve(mostCalls);
  }

  listen(callerOf: (peer: { pid: number; uid: number }) => Caller | undefined): void {
    if (!KNOWS_PEERS) return;
    const server = createServer((socket) => {
      const peer = peerOf(socket);
      const caller = peer && callerOf(peer);
      if (caller) this.relay(socket, caller);
      else this.refuse(socket, NOT_A_TASK);
    });
    server.on("error", () => undefined).listen(SOCKET.replace("@", "\0"));
  }

  /** A container's processes are its runtime's children, so it gets a socket of its own, which its files guard. */
  listenAt(path: string, caller: Caller, account: Account | null): Cancel {
    // Through a descriptor, since the path may be too long for a socket.
    const directory = openSync(dirname(path), "r");
    const server = createServer((socket) => this.relay(socket, caller)).on("error", () => undefined);
    server.listen(`/proc/self/fd/${directory}/${basename(path)}`);
    if (server.listening) {
      chmodSync(path, account ? 0o600 : 0o666);
      if (account) chownSync(path, account.uid, account.gid);
    }
    return () => {
      server.close();
      closeSync(directory);
    };
  }

  disconnect(attempt: AttemptId): void {
    for (const socket of this.calls.get(attempt) ?? []) socket.destroy();
    this.calls.delete(attempt);
  }

  private relay(caller: Socket, { attempt, user }: Caller): void {
    const release = this.limiter.tryTake(user);
    if (!release) {
      this.refuse(caller, TOO_MANY);
      return;
    }
    const calls = this.calls.get(attempt) ?? new Set();
    this.calls.set(attempt, calls.add(caller));
    caller.allowHalfOpen = true;
    const agent = connect({ path: this.agentSocket, allowHalfOpen: true });
    agent.write(`${JSON.stringify({ attempt } satisfies CallHeader)}\n`);
    caller.pipe(agent).pipe(caller);
    const closed = [caller, agent].map((end) => new Promise((resolve) => end.once("close", resolve)));
    void Promise.all(closed).then(release);
    agent.on("error", () => undefined).once("close", () => caller.destroySoon());
    caller
      .on("error", () => undefined)
      .once("close", () => {
        calls.delete(caller);
        agent.destroySoon();
      });
  }

  private refuse(socket: Socket, error: Refusal): void {
    const [status, body] = [REFUSAL_STATUS[error.code], JSON.stringify({ error })];
    const head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\ncontent-type: application/json\r\nconnection: close\r\n`;
    const timer = setTimeout(() => socket.destroy(), REFUSAL_LINGER_MS).unref();
    this.lingering.add(socket);
    socket.on("error", () => undefined).resume();
    socket.once("close", () => {
      clearTimeout(timer);
      this.lingering.delete(socket);
    });
    socket.end(`${head}content-length: ${body.length}\r\n\r\n${body}`);
    const [oldest] = this.lingering;
    if (oldest && this.lingering.size > MOST_LINGERING) this.lingering.delete(oldest.destroy());
  }
}
