import { once } from "node:events";
import { connect, createServer, type Server, type Socket } from "node:net";
import { freePort } from "./ports.ts";

/** A TCP link to a loopback port, which can be cut or stalled. */
export class Relay {
  readonly port: number;
  readonly url: string;
  private readonly server: Server;
  private readonly sockets = new Set<Socket>();
  private state: "open" | "cut" | "stalled" = "open";
  /** What happened during a stall, in order. Paused sockets bound it. */
  private held: (() => void)[] = [];

  static async to(targetPort: number): Promise<Relay> {
    const relay = new Relay(await freePort(), targetPort);
    await once(relay.server, "listening");
    return relay;
  }

  private constructor(port: number, targetPort: number) {
    this.port = port;
    this.url = `http://127.0.0.1:${port}`;
    this.server = createServer((near) => {
      if (this.state === "cut") return void near.destroy();
      const far = connect(targetPort, "127.0.0.1");
      this.forward(near, far);
      this.forward(far, near);
    }).listen(port, "127.0.0.1");
  }

  /** Breaks every connection, and new ones, until `mend`. */
  cut(): void {
    this.state = "cut";
    this.held = [];
    for (const socket of this.sockets) socket.destroy();
  }

  /** Connections stay open but nothing passes, not even a close, until `mend`. */
  stall(): void {
    this.state = "stalled";
  }

  mend(): void {
    this.state = "open";
    for (const deliver of this.held.splice(0)) deliver();
  }

  async close(): Promise<void> {
    this.cut();
    await new Promise((resolve) => this.server.close(resolve));
  }

  private forward(from: Socket, to: Socket): void {
    this.sockets.add(from.setNoDelay());
    from.on("data", (chunk) => {
      from.pause();
      this.pass(() => to.write(chunk, () => from.resume()));
    });
    from.on("close", () => {
      this.sockets.delete(from);
      this.pass(() => to.destroySoon());
    });
    // An error is followed by "close".
    from.on("error", () => {});
  }

  private pass(deliver: () => void): void {
    if (this.state === "stalled") this.held.push(deliver);
    else deliver();
  }
}
