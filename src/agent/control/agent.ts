import type { Cancel, Link } from "../../model/base/host.ts";
import type { FromLauncher, ToLauncher } from "../ipc/messages.ts";
import { Connection, type Disconnect, type ReadyLauncher } from "./connection.ts";
import { Replicas } from "./health.ts";
import type { AgentHost, AgentSettings } from "./host.ts";

/** The pause once every server has been tried. The longest decides how soon a new leader is found. */
const FIRST_PAUSE_MS = 25;
const LONGEST_PAUSE_MS = 200;

/**
 * Timeouts double each time that every server has failed to answer. On a slow network one large message can hold up the
 * pongs, and would otherwise end every connection at the same point.
 */
const MOST_TIMEOUT_FACTOR = 16;

/** A connection that has had this many pongs got past its first messages, so timeouts return to normal. */
const STEADY_PONGS = 5;

const LAUNCHER_PAUSE_MS = 50;

/** Keeps a node's launcher connected to a server. It holds no state of its own, so it can be killed at any time. */
export class Agent {
  private readonly replicas: Replicas;
  private launcherLink: Link<ToLauncher> | undefined;
  private connection: Connection | undefined;
  private cancelPause: Cancel | undefined;
  private serial = 0;
  private serverIndex = 0;
  /** Failed connections since a server last accepted the node. */
  private failures = 0;
  /** Connections that timed out since one was last steady. */
  private silences = 0;
  private readonly lastWarnings = new Map<string, string>();

  constructor(
    private readonly settings: AgentSettings,
    private readonly host: AgentHost,
  ) {
    this.replicas = new Replicas(host, (verdict) => {
      if (verdict.ready) this.launcherLink?.send({ type: "replicaReady", attempt: verdict.attempt });
      this.connection?.health(verdict);
    });
  }

  /** The server that it is connected to, or tries next. */
  get server(): string {
    return this.settings.servers[this.serverIndex] as string;
  }

  start(): void {
    const link = this.host.dialLauncher({
      receive: (message) => {
        if (this.launcherLink === link) this.receive(message, link);
      },
      closed: () => {
        if (this.launcherLink === link) this.replaceLauncher();
      },
    });
    this.launcherLink = link;
  }

  /** Leaves the launcher and its tasks running. */
  stop(): void {
    const link = this.launcherLink;
    this.launcherLink = undefined;
    this.cancelPause?.();
    this.connection?.close();
    this.connection = undefined;
    this.replicas.clear();
    link?.close();
  }

  private receive(message: FromLauncher, link: Link<ToLauncher>): void {
    switch (message.type) {
      case "ready":
        this.dial({ id: message.launcher, enforcesMemory: message.enforcesMemory, link });
        break;
      case "snapshot":
        this.replicas.snapshot(message);
        this.connection?.snapshot(message.serial, message);
        break;
      case "heldBack":
        this.connection?.heldBack(message.users);
        break;
      case "report":
        this.replicas.report(message);
        this.connection?.report(message);
    }
  }

  /** The server learns of a new launcher only from a `hello`, and so only on a new connection. */
  private replaceLauncher(): void {
    this.host.log.warn({}, "lost the launcher");
    this.stop();
    this.cancelPause = this.host.clock.after(LAUNCHER_PAUSE_MS, () => this.start());
  }

  private dial(launcher: ReadyLauncher): void {
    const { servers } = this.settings;
    const url = this.server;
    const silentRounds = Math.floor(this.silences / servers.length);
    const timeoutFactor = Math.min(2 ** silentRounds, MOST_TIMEOUT_FACTOR);
    const plan = { url, serial: ++this.serial, timeoutFactor, launcher, replicas: this.replicas };
    this.connection = new Connection(this.settings, this.host, plan, (disconnect, { accepted, pongs }) => {
      this.connection = undefined;
      if (accepted) this.resetFailures();
      if (pongs >= STEADY_PONGS) this.silences = 0;
      if (disconnect.kind === "final" || disconnect.kind === "dismissed") {
        this.stop();
        this.host.fail(`${url} refused this agent: ${disconnect.message}`, disconnect.kind === "dismissed");
      } else {
        this.cancelPause = this.host.clock.after(this.noteFailure(url, disconnect), () => this.dial(launcher));
      }
    });
  }

  private resetFailures(): void {
    this.failures = 0;
    this.lastWarnings.clear();
  }

  /** Moves on to the next server, and says how long to wait before dialling it. */
  private noteFailure(url: string, disconnect: Disconnect): number {
    if (this.lastWarnings.get(url) !== disconnect.message) {
      this.lastWarnings.set(url, disconnect.message);
      this.host.log.warn({ server: url, reason: disconnect.message }, "not connected; trying again");
    }
    const { length } = this.settings.servers;
    this.serverIndex = (this.serverIndex + 1) % length;
    if (disconnect.kind === "silent") this.silences++;
    if (++this.failures % length !== 0) return 0;
    return Math.min(FIRST_PAUSE_MS * 2 ** (this.failures / length - 1), LONGEST_PAUSE_MS);
  }
}
