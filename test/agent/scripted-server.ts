import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import { buffer } from "node:stream/consumers";
import { type WebSocket, WebSocketServer } from "ws";
import type { Payload } from "../../src/model/job/spec.ts";
import type {
  ExitReport,
  HealthReport,
  Hello,
  Order,
  OutputStream,
  ServerMessage,
  StartOrder,
} from "../../src/model/wire/protocol.ts";
import { agentMessageSchema } from "../../src/model/wire/protocol-schema.ts";
import { sha256 } from "../../src/platform/hash.ts";
import { makeToken } from "../../src/platform/network/tokens.ts";
import { until } from "../support/until.ts";

export type TaskOptions = Partial<Omit<StartOrder, "payload">> & Partial<Omit<Payload, "commands">>;

/** The server's side of the protocol, with no decisions of its own. */
export class ScriptedServer {
  readonly token = makeToken("join", "f".repeat(43));
  readonly hellos: Hello[] = [];
  readonly started = new Set<number>();
  readonly exits = new Map<number, ExitReport>();
  readonly health = new Map<number, HealthReport>();
  readonly blobs = new Map<string, Buffer>();
  readonly streams = new Map<string, { text: string; ended: boolean }>();
  url = "";
  incarnation = "first";
  /** How far the cluster's clock is ahead of this machine's. */
  skewMs = 0;
  heartbeatMs = 5_000;
  answersPings = true;
  finalRefusal: string | undefined;
  uploadsToFail = 0;

  private readonly uploading = new Map<number, ExitReport>();
  private connection = 0;
  private lastAttempt = 0;
  private socket: WebSocket | undefined;
  private readonly tunnels = new Map<string, { socket: Duplex; error: unknown }>();
  private readonly http = createServer((request, response) => void this.receiveBytes(request, response)).on(
    "upgrade",
    (request, socket, head) => this.upgrade(request, socket, head),
  );
  private readonly sockets = new WebSocketServer({
    noServer: true,
    verifyClient: ({ req }: { req: IncomingMessage }) => req.headers.authorization === `Bearer ${this.token}`,
  });

  async listen() {
    await once(this.http.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(this.http.address() as AddressInfo).port}`;
    return this;
  }

  close() {
    for (const socket of this.sockets.clients) socket.terminate();
    for (const { socket } of this.tunnels.values()) socket.destroy();
    this.http.close().closeAllConnections();
  }

  hangUp() {
    this.socket?.terminate();
  }

  hangUpOnEveryone() {
    this.http.on("connection", (socket) => socket.destroy());
  }

  nowMs() {
    return Date.now() + this.skewMs;
  }

  /** The first hello that follows `action`. */
  async helloAfter(action: () => unknown) {
    const before = this.hellos.length;
    await action();
    return until(() => this.hellos[before]);
  }

  order(...orders: object[]) {
    this.send({ type: "orders", orders: orders as Order[] });
  }

  start(command: string[], options: TaskOptions = {}) {
    const { container, python, secretEnv, probes, ...plain } = options;
    const { env = {}, cwd = "/", output = null, dialect = null, placeholders = false, ...rest } = plain;
    const environment = { container, python, secretEnv, probes };
    const payload = { commands: [command], env, cwd, output, dialect, placeholders, ...environment };
    const hash = sha256(JSON.stringify(payload));
    const attempt = rest.attempt ?? ++this.lastAttempt;
    const identity = { attempt, user: "ann", connection: this.connection, launcher: this.hellos.at(-1)!.launcher };
    const task = { job: 7, jobName: "demo", index: 0, position: 0, taskCount: 1, restartCount: 0, part: 0, item: null };
    const needs = { resources: { milliCpus: 1000 }, memoryLimitBytes: null, gpus: [], gang: null, unixUser: null };
    const limits = { timeLimitMs: null, stopGraceMs: 60_000, stopBy: null, port: null, secrets: {} };
    const start = { type: "start", payload: hash, ...identity, ...task, ...needs, ...limits, ...rest };
    this.order({ type: "payload", hash, payload }, start);
    return attempt as StartOrder["attempt"];
  }

  async exit(attempt: number) {
    const exit = await until(() => this.exits.get(attempt), { what: `the exit of attempt ${attempt}` });
    const text = (stream: OutputStream) => {
      const ref = exit[stream];
      return String(!ref ? "" : "inline" in ref ? Buffer.from(ref.inline, "base64") : this.blobs.get(ref.blob));
    };
    return { ...exit, out: text("stdout"), err: text("stderr") };
  }

  run(command: string[], options?: TaskOptions) {
    return this.exit(this.start(command, options));
  }

  stream(attempt: number, options: { offset?: number; follow: boolean }) {
    const token = `stream-${this.streams.size}`;
    const stream = { text: "", ended: false };
    this.streams.set(token, stream);
    this.order({ type: "stream", token, attempt, stream: "stdout", offset: 0, ...options });
    return stream;
  }

  tunnel(attempt: number, port?: number) {
    const token = `tunnel-${this.tunnels.size}`;
    this.order({ type: "tunnel", token, attempt, session: port ? { type: "port", port } : undefined });
    return until(() => this.tunnels.get(`/v1/agent/tunnels/${token}`));
  }

  /** Starts a script, and waits for the first line that it prints. */
  async startScript(script: string, options?: TaskOptions) {
    const attempt = this.start(["sh", "-c", script], options);
    await until(() => this.started.has(attempt));
    const stream = this.stream(attempt, { follow: true });
    await until(() => stream.text.includes("\n"));
    return { attempt, stream, line: stream.text.trim() };
  }

  send(message: ServerMessage) {
    this.socket?.send(JSON.stringify(message));
  }

  private upgrade(request: IncomingMessage, socket: Duplex, head: Buffer) {
    if (request.headers.upgrade !== "berth-tunnel") {
      this.sockets.handleUpgrade(request, socket, head, (webSocket) => this.welcome(webSocket));
      return;
    }
    socket
      .on("error", () => {})
      .write("HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: berth-tunnel\r\n\r\n");
    this.tunnels.set(request.url!, { socket, error: request.headers["berth-tunnel-error"] });
  }

  private welcome(socket: WebSocket) {
    this.socket = socket;
    const { incarnation, heartbeatMs } = this;
    const connection = ++this.connection as StartOrder["connection"];
    this.send({ type: "welcome", connection, incarnation, heartbeatMs, nowMs: this.nowMs() });
    socket.on("error", () => {});
    socket.on("message", (frame) => {
      const message = agentMessageSchema.parse(JSON.parse(String(frame)));
      if (message.type === "ping") {
        if (this.answersPings) this.send({ type: "pong", sentAt: message.sentAt, nowMs: this.nowMs() });
        return;
      }
      for (const { attempt } of message.started) this.started.add(attempt);
      for (const exit of message.exited) this.exited(exit);
      for (const { attempt, part, outcome, stored } of message.uploads ?? []) {
        const exit = this.uploading.get(attempt)!;
        if (outcome !== "stored") continue;
        this.exited({ ...exit, [part]: stored, missing: exit.missing!.filter((each) => each.part !== part) }, false);
      }
      for (const verdict of message.health ?? []) this.health.set(verdict.attempt, verdict);
      if (message.type !== "hello") return;
      this.hellos.push(message);
      this.send(
        this.finalRefusal ? { type: "refused", message: this.finalRefusal, final: true } : { type: "accepted" },
      );
    });
  }

  /** An exit counts once its long output has come too. */
  private exited(exit: ExitReport, isNew = true) {
    const parts = (exit.missing ?? []).filter(({ state }) => state === "uploading");
    (parts.length > 0 ? this.uploading : this.exits).set(exit.attempt, exit);
    // After the `accepted` that may follow.
    if (isNew && parts.length > 0) setImmediate(() => this.order({ type: "upload", attempt: exit.attempt, parts }));
  }

  private async receiveBytes(request: IncomingMessage, response: ServerResponse) {
    const name = request.url!.split("?")[0]!.split("/").at(-1)!;
    const stream = this.streams.get(name);
    if (stream) {
      request.on("data", (chunk) => (stream.text += chunk));
      request.on("end", () => {
        stream.ended = true;
        response.writeHead(204).end();
      });
      return;
    }
    const body = await buffer(request).catch(() => Buffer.alloc(0));
    const isKnownNode = request.headers["berth-node-secret"] === this.hellos.at(-1)?.secret;
    const stored = isKnownNode && sha256(body) === name && this.uploadsToFail-- <= 0;
    if (stored) this.blobs.set(name, body);
    response.writeHead(stored ? 204 : 503).end();
  }
}
