import type { Cancel } from "../model/base/host.ts";
import { Connection, type Disconnect } from "./connection.ts";
import { Mirror } from "./facts/mirror.ts";
import type { BridgeHost, BridgeSettings } from "./host/host.ts";

/**
 * The pause once every server has been tried. A bridge that is refused may be a standby, and each of its tries is a
 * whole `sync`.
 */
const PAUSE_MS = { closed: 200, silent: 200, refused: 1_000 };

/** Timeouts double while servers fail to answer: a large `sync` holds up the pongs, on every connection alike. */
const MOST_TIMEOUT_FACTOR = 16;

/**
 * Reports the state of Kubernetes to a server, for as long as the watches work. It holds no state of its own, so it can
 * be killed at any time.
 */
export class Bridge {
  private readonly mirror: Mirror;
  private connection: Connection | undefined;
  private cancelPause: Cancel | undefined;
  /** The Kubernetes cluster that the current connection, or the next one, reports on. */
  private cluster: string | undefined;
  private serverIndex = 0;
  private timeoutFactor = 1;
  private readonly lastWarnings = new Map<string, { message: string; atMs: number }>();

  constructor(
    private readonly settings: BridgeSettings,
    private readonly host: BridgeHost,
  ) {
    this.mirror = new Mirror(host, () => this.clusterChanged());
  }

  stop(): void {
    this.closeConnection();
    this.mirror.close();
  }

  private closeConnection(): void {
    this.cancelPause?.();
    this.connection?.close();
    this.connection = undefined;
  }

  /** A bridge whose watches are down disconnects, so that a standby can take over. */
  private clusterChanged(): void {
    const { cluster } = this.mirror;
    if (cluster === this.cluster) return;
    this.cluster = cluster;
    this.closeConnection();
    if (cluster === undefined) this.host.log.warn({}, "disconnected until Kubernetes can be watched again");
    else this.dial(cluster);
  }

  private dial(cluster: string): void {
    const { settings, host, mirror, timeoutFactor } = this;
    const url = settings.servers[this.serverIndex] as string;
    this.connection = new Connection({ settings, host, mirror, cluster, url, timeoutFactor }, (disconnect) => {
      this.connection = undefined;
      if (disconnect.kind === "final") {
        this.stop();
        host.fail(`${url} refused this bridge: ${disconnect.message}`);
        return;
      }
      this.warn(url, disconnect);
      this.timeoutFactor = disconnect.kind === "silent" ? Math.min(2 * timeoutFactor, MOST_TIMEOUT_FACTOR) : 1;
      this.serverIndex = (this.serverIndex + 1) % settings.servers.length;
      this.cancelPause = host.clock.after(this.serverIndex === 0 ? PAUSE_MS[disconnect.kind] : 0, () =>
        this.dial(cluster),
      );
    });
  }

  /** Logs once a minute, unless the cause changes. */
  private warn(url: string, { message }: Disconnect): void {
    const atMs = this.host.clock.monotonicMs();
    const last = this.lastWarnings.get(url);
    if (last?.message === message && atMs - last.atMs < 60_000) return;
    this.lastWarnings.set(url, { message, atMs });
    this.host.log.warn({ server: url, reason: message }, "not connected; trying again");
  }
}
