import { WebSocket } from "ws";
import { type AgentMessage, type ExitReport, PROTOCOL_VERSION, type ServerMessage } from "../src/model/protocol.ts";
import type { TestCluster } from "../test/support/cluster.ts";

const NOTHING = { message: null, startedAtMs: null, cpuMs: null, peakMemoryBytes: null, stdout: null, stderr: null };

/** Nodes that speak the agents' protocol and run nothing. They send no heartbeats, so the server must be patient. */
export class StandIns {
  private readonly sockets: WebSocket[] = [];

  /** The first `toEnd` attempts end at once, some of them badly, and the later ones never. */
  constructor(
    private readonly cluster: TestCluster,
    private toEnd: number,
  ) {}

  join(name: string, cpus: number): Promise<void> {
    const { server } = this.cluster;
    const socket = new WebSocket(`${server.url}/v1/agent`, {
      headers: { authorization: `Bearer ${server.token("join")}` },
    });
    this.sockets.push(socket);
    const send = (message: AgentMessage): void => socket.send(JSON.stringify(message));
    const info = {
      capacity: { milliCpus: cpus * 1000 },
      gpus: [],
      labels: {},
      address: "::1",
      enforcesMemory: false,
      version: "0",
    };
    const identity = { protocol: PROTOCOL_VERSION, name, secret: `secret-of-${name}`, launcher: "only" };
    return new Promise((resolve, reject) => {
      socket.on("error", reject).on("message", (data) => {
        const message = JSON.parse(String(data)) as ServerMessage;
        if (message.type === "welcome") send({ type: "hello", ...identity, info, started: [], exited: [] });
        if (message.type === "accepted") resolve();
        if (message.type === "refused") reject(new Error(message.message));
        if (message.type !== "orders") return;
        const exited = message.orders.flatMap((order): ExitReport[] =>
          order.type === "start" && this.toEnd-- > 0
            ? [{ ...NOTHING, attempt: order.attempt, ending: "exited", exitCode: Number(order.index % 997 === 0) }]
            : [],
        );
        if (exited.length > 0) send({ type: "report", started: [], exited });
      });
    });
  }

  close(): void {
    for (const socket of this.sockets) socket.terminate();
  }
}
