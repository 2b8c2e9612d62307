import type { Cancel, Link } from "../../model/base/host.ts";
import { isOnNode } from "../../model/base/results.ts";
import {
  type ExitReport,
  type HealthReport,
  type Order,
  PROTOCOL_VERSION,
  type Report,
  type ServerMessage,
} from "../../model/wire/protocol.ts";
import type { LauncherOrder, LocalReport, ToLauncher } from "../ipc/messages.ts";
import { ClusterTime } from "./cluster-time.ts";
import { ExitQueue } from "./exit-queue.ts";
import type { Replicas } from "./health.ts";
import type { AgentHost, AgentSettings, ServerLink, TunnelEnd } from "./host.ts";
import { reportOf } from "./local-results.ts";
import { Uploads } from "./uploads.ts";

/** This is short, so that the agent soon moves on from a paused server. */
const WELCOME_TIMEOUT_MS = 1_500;

/** From `welcome` to `accepted`. A dead server is found sooner, by its missing pongs. */
const ACCEPT_TIMEOUT_MS = 10_000;

/** Counted in pings and not in time, so that an agent that was itself paused does not blame the server. */
const UNANSWERED_PINGS = 3;

export interface ReadyLauncher {
  id: string;
  enforcesMemory: boolean;
  link: Link<ToLauncher>;
}

export interface ConnectionPlan {
  url: string;
  /** Tells this connection's snapshot from those that earlier ones asked for. */
  serial: number;
  /** How many times longer than usual the server may take to answer. */
  timeoutFactor: number;
  launcher: ReadyLauncher;
  replicas: Replicas;
}

export interface Disconnect {
  kind: "closed" | "silent" | "refused" | "final" | "dismissed";
  message: string;
}

export interface Progress {
  accepted: boolean;
  pongs: number;
}

/** One connection to a server, from dialling to its loss. Nothing of it carries over to the next. */
export class Connection {
  private readonly link: ServerLink;
  private readonly dialledAtMs: number;
  private readonly time = new ClusterTime();
  private readonly uploads: Uploads;
  private phase: "dialling" | "welcomed" | "introduced" | "accepted" | "closed" = "dialling";
  private readonly unsent: Required<Omit<Report, "exited" | "heldBack">> = { started: [], health: [], uploads: [] };
  private readonly exits = new ExitQueue();
  /** In cluster time. */
  private welcomedAtMs = 0;
  private unansweredPings = 0;
  private pongs = 0;
  private cancelDeadline: Cancel;
  private cancelPing: Cancel | undefined;

  constructor(
    private readonly settings: AgentSettings,
    private readonly host: AgentHost,
    private readonly plan: ConnectionPlan,
    private readonly disconnected: (disconnect: Disconnect, reached: Progress) => void,
  ) {
    this.uploads = new Uploads(host, plan.url, (update) => {
      this.unsent.uploads.push(update);
      this.flush();
    });
    this.dialledAtMs = host.clock.monotonicMs();
    this.cancelDeadline = this.disconnectAfter(WELCOME_TIMEOUT_MS, "the server did not answer");
    this.link = host.dialServer(plan.url, {
      receive: (message) => this.receive(message),
      closed: () => this.disconnect({ kind: "closed", message: "the connection closed" }),
    });
  }

  snapshot(serial: number, snapshot: LocalReport): void {
    if (serial !== this.plan.serial || this.phase !== "welcomed") return;
    this.phase = "introduced";
    this.collect(snapshot);
    this.unsent.health = this.plan.replicas.verdicts();
    // An exit that does not fit in the hello is running until a later report.
    const exited = this.exits.take();
    for (const exit of this.exits.all()) this.reportRunning(exit);
    const { name, secret, info, openFiles } = this.settings;
    const { id, enforcesMemory } = this.plan.launcher;
    this.link.send({
      type: "hello",
      protocol: PROTOCOL_VERSION,
      name,
      secret,
      launcher: id,
      openFiles,
      info: { ...info, address: info.address ?? this.link.localAddress(), enforcesMemory },
      ...this.takeUnsent(),
      exited,
    });
    if (this.exits.needsPing) this.sendPing();
  }

  /** What the launcher reported before this connection's snapshot is part of that snapshot. */
  report(report: LocalReport): void {
    if (this.phase !== "introduced" && this.phase !== "accepted") return;
    this.collect(report);
    this.flush();
  }

  /** A verdict from before this connection's snapshot travels in the hello. */
  health(verdict: HealthReport): void {
    if (this.phase !== "introduced" && this.phase !== "accepted") return;
    this.unsent.health.push(verdict);
    this.flush();
  }

  /** Starts are held back only after this connection's orders, which come once the node has been accepted. */
  heldBack(users: string[]): void {
    if (this.phase === "accepted") this.link.send({ type: "report", started: [], exited: [], heldBack: users });
  }

  close(): void {
    this.phase = "closed";
    this.cancelDeadline();
    this.cancelPing?.();
    this.uploads.close();
    this.link.close();
  }

  private receive(message: ServerMessage): void {
    if (this.phase === "closed") return;
    switch (message.type) {
      case "welcome":
        if (this.phase === "dialling") this.welcomed(message);
        break;
      case "accepted":
        if (this.phase === "introduced") this.accepted();
        break;
      case "refused":
        this.disconnect({
          kind: message.dismissed ? "dismissed" : message.final ? "final" : "refused",
          message: message.message,
        });
        break;
      case "pong":
        this.unansweredPings = 0;
        this.pongs++;
        this.setClock(message.sentAt, message.nowMs);
        this.exits.ponged();
        this.flush();
        break;
      case "orders":
        if (this.phase === "introduced" || this.phase === "accepted") this.execute(message.orders);
    }
  }

  private welcomed({ connection, incarnation, heartbeatMs, nowMs }: Extract<ServerMessage, { type: "welcome" }>): void {
    this.phase = "welcomed";
    this.welcomedAtMs = nowMs;
    this.cancelDeadline();
    this.cancelDeadline = this.disconnectAfter(ACCEPT_TIMEOUT_MS, "the server did not accept the node in time");
    this.setClock(this.dialledAtMs, nowMs);
    this.ping(heartbeatMs);
    const { name, info } = this.settings;
    const node = { node: name, capacity: info.capacity, gpus: info.gpus.map((gpu) => gpu.id), runtime: info.runtime };
    this.plan.launcher.link.send({ type: "sync", serial: this.plan.serial, connection, incarnation, ...node });
  }

  private accepted(): void {
    this.phase = "accepted";
    this.cancelDeadline();
    this.host.log.info({ server: this.plan.url, node: this.settings.name }, "connected");
    this.flush();
  }

  private ping(heartbeatMs: number): void {
    if (this.unansweredPings++ >= UNANSWERED_PINGS * this.plan.timeoutFactor) {
      this.disconnect({ kind: "silent", message: "the server stopped answering" });
      return;
    }
    this.sendPing();
    this.cancelPing = this.host.clock.after(heartbeatMs, () => this.ping(heartbeatMs));
  }

  private sendPing(): void {
    this.exits.pinged();
    this.link.send({ type: "ping", sentAt: this.host.clock.monotonicMs() });
  }

  private setClock(askedAtMs: number, clusterMs: number): void {
    const offsetMs = this.time.sample(askedAtMs, clusterMs, this.host.clock.monotonicMs());
    this.plan.launcher.link.send({ type: "clock", offsetMs });
  }

  private execute(orders: Order[]): void {
    const { url, launcher } = this.plan;
    const forLauncher = orders.flatMap((order): LauncherOrder | [] => {
      if (order.type === "stream" || order.type === "tunnel" || order.type === "upload") return [];
      if (order.type !== "payload") return order;
      return { ...order, payload: { ...order.payload, env: { ...this.settings.taskEnv, ...order.payload.env } } };
    });
    if (forLauncher.length > 0) launcher.link.send({ type: "orders", orders: forLauncher });
    for (const order of orders) {
      if (order.type === "stream") this.host.stream(url, order);
      else if (order.type === "tunnel") this.host.tunnel(url, order.token, this.endOf(order));
      else if (order.type === "upload") this.uploads.order(order.attempt, order.parts);
      else if (order.type === "forget") for (const attempt of order.attempts) this.uploads.forget(attempt);
    }
  }

  private endOf({ attempt, session, sessionId, closure }: Extract<Order, { type: "tunnel" }>): TunnelEnd {
    if (closure) return closure;
    if (!session) return this.plan.replicas.portOf(attempt);
    return session.type === "port" ? { attempt, port: session.port } : { attempt, session, sessionId };
  }

  private collect({ started, exited }: LocalReport): void {
    for (const { attempt, startedAtMs } of started) this.unsent.started.push({ attempt, startedAtMs });
    for (const exit of exited) {
      const report = reportOf(exit);
      this.exits.add(exit.user ?? "", report);
      if (report.missing?.some(isOnNode)) this.uploads.note(exit);
    }
  }

  private reportRunning({ attempt, startedAtMs }: ExitReport): void {
    this.unsent.started.push({ attempt, startedAtMs: startedAtMs ?? this.welcomedAtMs });
  }

  private flush(): void {
    const { exits, unsent } = this;
    while (this.phase === "accepted" && (exits.canSend || Object.values(unsent).some((list) => list.length > 0))) {
      this.link.send({ type: "report", ...this.takeUnsent(), exited: exits.take() });
      if (exits.needsPing) this.sendPing();
    }
  }

  private takeUnsent(): Omit<Report, "exited"> {
    const { started, health, uploads } = this.unsent;
    return { started: started.splice(0), health: health.splice(0), uploads: uploads.splice(0) };
  }

  private disconnectAfter(delayMs: number, message: string): Cancel {
    return this.host.clock.after(delayMs * this.plan.timeoutFactor, () => this.disconnect({ kind: "silent", message }));
  }

  private disconnect(disconnect: Disconnect): void {
    if (this.phase === "closed") return;
    const reached = { accepted: this.phase === "accepted", pongs: this.pongs };
    this.close();
    this.disconnected(disconnect, reached);
  }
}
