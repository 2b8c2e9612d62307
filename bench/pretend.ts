import { randomUUID } from "node:crypto";
import { WebSocket } from "ws";
import type { AttemptId } from "../src/model/base/ids.ts";
import { MEMORY, MILLI_CPUS } from "../src/model/base/resources.ts";
import type { NodeInfo } from "../src/model/node/node.ts";
import {
  type AgentMessage,
  type ExitReport,
  type Order,
  PROTOCOL_VERSION,
  type ServerMessage,
  type StartReport,
} from "../src/model/wire/protocol.ts";
import type { TestServer } from "../test/support/server.ts";

const JOINS_AT_ONCE = 100;

export interface PretendNode {
  name: string;
  info: NodeInfo;
}

export function plainNodes(count: number, cpus: number): PretendNode[] {
  const capacity = { [MILLI_CPUS]: cpus * 1000, [MEMORY]: cpus * 2 ** 32 };
  const info = { capacity, gpus: [], labels: {}, address: "127.0.0.1", enforcesMemory: true, version: "pretend" };
  return Array.from({ length: count }, (_, number) => ({ name: `plain${number}`, info }));
}

function exitOf({ attempt, startedAtMs }: StartReport, ending: "exited" | "stopped", exitCode: number): ExitReport {
  return {
    attempt,
    ending,
    exitCode,
    message: null,
    startedAtMs,
    cpuMs: 1,
    peakMemoryBytes: null,
    stdout: null,
    stderr: null,
  };
}

/** Agents that speak the whole protocol, each on a connection of its own and with its heartbeats, but start nothing. */
export class PretendAgents {
  starts = 0;
  /** The first reason for which a connection ended. They do not reconnect, so it spoils the measurement. */
  trouble: string | undefined;
  private readonly sockets: WebSocket[] = [];
  private readonly running = new Map<AttemptId, { start: StartReport; socket: WebSocket }>();

  /** A task that `exitCodeOf` gives a code ends with it at once. The others run until they are told to finish. */
  constructor(
    private readonly server: TestServer,
    private readonly exitCodeOf: (index: number) => number | undefined = () => undefined,
  ) {}

  async join(nodes: PretendNode[]): Promise<void> {
    const token = this.server.token("join");
    for (let at = 0; at < nodes.length; at += JOINS_AT_ONCE) {
      await Promise.all(nodes.slice(at, at + JOINS_AT_ONCE).map((node) => this.connect(node, token)));
    }
  }

  /** Lets the tasks that have run for longest succeed. */
  finish(count: number): void {
    for (const [attempt, { start, socket }] of this.running) {
      if (count-- <= 0) return;
      this.running.delete(attempt);
      send(socket, { type: "report", started: [], exited: [exitOf(start, "exited", 0)] });
    }
  }

  close(): void {
    for (const socket of this.sockets.splice(0)) socket.terminate();
  }

  private connect({ name, info }: PretendNode, token: string): Promise<void> {
    const socket = new WebSocket(`${this.server.url}/v1/agent`, { headers: { authorization: `Bearer ${token}` } });
    this.sockets.push(socket);
    let heartbeat: NodeJS.Timeout | undefined;
    return new Promise((accepted, failed) => {
      const end = (reason: string): void => {
        clearInterval(heartbeat);
        this.trouble ??= `${name}: ${reason}`;
        failed(new Error(this.trouble));
      };
      socket.on("error", ({ message }) => end(message)).on("close", () => end("its connection closed"));
      socket.on("message", (data) => {
        const message: ServerMessage = JSON.parse(data.toString());
        if (message.type === "orders") this.obey(message.orders, socket);
        else if (message.type === "accepted") accepted();
        else if (message.type === "refused") end(message.message);
        else if (message.type === "welcome") {
          heartbeat = setInterval(() => send(socket, { type: "ping", sentAt: performance.now() }), message.heartbeatMs);
          const identity = { name, secret: randomUUID(), launcher: randomUUID().slice(-16) };
          send(socket, { type: "hello", protocol: PROTOCOL_VERSION, ...identity, info, started: [], exited: [] });
        }
      });
    });
  }

  private obey(orders: Order[], socket: WebSocket): void {
    const started: StartReport[] = [];
    const exited: ExitReport[] = [];
    for (const order of orders) {
      if (order.type === "start") {
        const start = { attempt: order.attempt, startedAtMs: Date.now() };
        this.starts++;
        const exitCode = this.exitCodeOf(order.index);
        if (exitCode === undefined) started.push(start);
        else exited.push(exitOf(start, "exited", exitCode));
      } else if (order.type === "stop") {
        const run = this.running.get(order.attempt);
        if (this.running.delete(order.attempt) && run) exited.push(exitOf(run.start, "stopped", 143));
      }
    }
    for (const start of started) this.running.set(start.attempt, { start, socket });
    if (started.length + exited.length > 0) send(socket, { type: "report", started, exited });
  }
}

function send(socket: WebSocket, message: AgentMessage): void {
  socket.send(JSON.stringify(message));
}
