import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Daemon, type Flags, toArguments } from "./daemon.ts";
import type { Sandbox } from "./sandbox.ts";
import { until } from "./until.ts";

export interface ServerOptions {
  dataDir?: string;
  /** A PostgreSQL URL. Default: SQLite. */
  database?: string;
  blobs?: string;
  advertise?: string;
  joinUrls?: string;
  nodeTimeout?: string;
  appLinger?: string;
  lease?: string;
  keep?: string;
  /** Default: true, so that a test has the same outcome for root and for an ordinary account. */
  openNodes?: boolean;
  env?: Record<string, string>;
}

/** A `berth server` that keeps its port across restarts. */
export class TestServer extends Daemon {
  readonly port: number;
  readonly url: string;
  /** Read at each start. */
  readonly options: ServerOptions;

  constructor(sandbox: Sandbox, name: string, port: number, options: ServerOptions = {}) {
    super(sandbox, name, options.dataDir);
    this.port = port;
    this.url = `http://127.0.0.1:${port}`;
    this.options = options;
  }

  /** Returns once it serves requests. */
  async start(): Promise<void> {
    const { env, ...options } = this.options;
    const flags: Flags = { dataDir: this.dataDir, openNodes: true, ...options, listen: `127.0.0.1:${this.port}` };
    this.spawn(["server", ...toArguments(flags)], env);
    await until(async () => !this.running || (await this.role()), { what: `${this.name} to serve` });
    if (!this.running) throw new Error(`${this.name} ended as it started:\n${this.log()}`);
  }

  /** Undefined while it cannot serve, or does not answer. */
  async role(): Promise<"leader" | "standby" | undefined> {
    try {
      const response = await fetch(`${this.url}/healthz`, { signal: AbortSignal.timeout(2000) });
      const body = (await response.json()) as { role: "leader" | "standby" };
      return response.ok ? body.role : undefined;
    } catch {
      return undefined;
    }
  }

  /** Only the server that created the cluster has. */
  hasTokens(): boolean {
    return existsSync(join(this.dataDir, "admin.token"));
  }

  token(kind: "admin" | "join" | "bridge"): string {
    return readFileSync(join(this.dataDir, `${kind}.token`), "utf8").trim();
  }
}
