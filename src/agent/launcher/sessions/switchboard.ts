import { randomBytes } from "node:crypto";
import { chmodSync, chownSync, closeSync, openSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { basename, dirname } from "node:path";
import { fileURLToPath } from "node:url";
import type { Cancel } from "../../../model/host.ts";
import type { AttemptId } from "../../../model/ids.ts";
import type { Account } from "../processes/accounts.ts";
import { KNOWS_PEERS, peerOf } from "./system.ts";

/** Versions of Node differ in how they pad a shorter abstract name, and then cannot reach each other. */
const NAME_BYTES = 107;

const MOST_CALLS_PER_ATTEMPT = 4_096;
const REFUSAL_LINGER_MS = 5_000;

const STRANGER = JSON.stringify({
  error: { code: "forbidden", message: "BERTH_SOCKET serves only the processes of a running task, under its account" },
});

/** Abstract, so that it needs no directory that every account can enter, and no private /tmp hides it. */
const SOCKET = `@${`berth-${randomBytes(NAME_BYTES).toString("hex")}`.slice(0, NAME_BYTES)}`;

/** How a task on the node itself calls Berth. */
export const CALLING_VARIABLES: Record<string, string> = {
  BERTH_COMMAND: fileURLToPath(new URL("./bin/berth", import.meta.url)),
  BERTH_NODEJS: process.execPath,
  ...(KNOWS_PEERS && { BERTH_SOCKET: SOCKET }),
};

/** The line with which the launcher hands a task's connection to the agent. */
export interface Call {
  attempt: AttemptId;
}

/**
 * Takes tasks' calls to Berth, and puts each through to the agent in its attempt's name. It is the launcher's, so that
 * tasks keep it over an agent's restart, and one listener serves all, so that a task that never calls costs nothing.
 */
export class Switchboard {
  private readonly agentSocket: string;
  private readonly calls = new Map<AttemptId, Set<Socket>>();

  constructor(agentSocket: string) {
    this.agentSocket = agentSocket;
  }

  listen(attemptOf: (peer: { pid: number; uid: number }) => AttemptId | undefined): void {
    if (!KNOWS_PEERS) return;
    const server = createServer((socket) => {
      const peer = peerOf(socket);
      const attempt = peer && attemptOf(peer);
      if (attempt === undefined) turnAway(socket);
      else this.putThrough(socket, attempt);
    });
    server.on("error", () => undefined).listen(SOCKET.replace("@", "\0"));
  }

  /** A container's processes are its runtime's children, so it gets a socket of its own, which its files guard. */
  listenAt(path: string, attempt: AttemptId, account: Account | null): Cancel {
    // Through a descriptor, since the path may be too long for a socket.
    const directory = openSync(dirname(path), "r");
    const server = createServer((socket) => this.putThrough(socket, attempt)).on("error", () => undefined);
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

  hangUp(attempt: AttemptId): void {
    for (const socket of this.calls.get(attempt) ?? []) socket.destroy();
    this.calls.delete(attempt);
  }

  private putThrough(caller: Socket, attempt: AttemptId): void {
    const calls = this.calls.get(attempt) ?? new Set();
    if (calls.size >= MOST_CALLS_PER_ATTEMPT) return void caller.destroy();
    this.calls.set(attempt, calls.add(caller));
    caller.allowHalfOpen = true;
    const agent = connect({ path: this.agentSocket, allowHalfOpen: true });
    agent.write(`${JSON.stringify({ attempt } satisfies Call)}\n`);
    caller.pipe(agent).pipe(caller);
    agent.on("error", () => undefined).once("close", () => caller.destroySoon());
    caller
      .on("error", () => undefined)
      .once("close", () => {
        calls.delete(caller);
        agent.destroySoon();
      });
  }
}

function turnAway(socket: Socket): void {
  const head = `HTTP/1.1 403 Forbidden\r\ncontent-type: application/json\r\nconnection: close\r\n`;
  socket.on("error", () => undefined).resume();
  socket.end(`${head}content-length: ${STRANGER.length}\r\n\r\n${STRANGER}`);
  setTimeout(() => socket.destroy(), REFUSAL_LINGER_MS).unref();
}
