import { type ChildProcess, execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";
import { freePort } from "./ports.ts";

const DEBIAN_ROOT = "/usr/lib/postgresql";
const START_TIMEOUT_MS = 60_000;

export const INSTALL_POSTGRES = "apt-get install postgresql";

/** The directory that holds `initdb` and `postgres`, if they are installed. */
export function findPostgres(): string | undefined {
  const versions = existsSync(DEBIAN_ROOT) ? readdirSync(DEBIAN_ROOT).sort((a, b) => Number(b) - Number(a)) : [];
  const candidates = [
    ...(process.env.PATH ?? "").split(delimiter),
    ...versions.map((v) => join(DEBIAN_ROOT, v, "bin")),
  ];
  return candidates.find((dir) => existsSync(join(dir, "initdb")) && existsSync(join(dir, "postgres")));
}

/** PostgreSQL refuses to run as root. */
function account(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string): number => Number(execFileSync("id", [flag, "postgres"], { encoding: "utf8" }));
  return { uid: id("-u"), gid: id("-g") };
}

/** A PostgreSQL server of one's own, on loopback, with fsync on. */
export class Postgres {
  private child: ChildProcess | undefined;
  private databases = 0;
  private readonly killAtExit = (): void => void this.child?.kill("SIGQUIT");

  constructor(
    private readonly bin: string,
    private readonly dir: string,
    readonly port: number,
  ) {
    process.once("exit", this.killAtExit);
  }

  url(database = "postgres"): string {
    return `postgres://berth@127.0.0.1:${this.port}/${database}`;
  }

  /** The URL of a new, empty database. */
  async createDatabase(): Promise<string> {
    const name = `berth_${++this.databases}`;
    await this.query(`CREATE DATABASE ${name}`);
    return this.url(name);
  }

  async query(sql: string, url = this.url()): Promise<Record<string, unknown>[]> {
    const client = new pg.Client(url).on("error", () => {});
    await client.connect();
    return await client
      .query(sql)
      .then((result) => result.rows)
      .finally(() => client.end());
  }

  /** Starts it, again on the same port and data after `halt`, and waits until it answers. */
  async start(): Promise<void> {
    const settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", `port=${this.port}`];
    const args = ["-D", this.dir, ...settings.flatMap((setting) => ["-c", setting])];
    const child = spawn(join(this.bin, "postgres"), args, {
      ...account(),
      cwd: this.dir,
      stdio: ["ignore", "ignore", "pipe"],
    });
    this.child = child;
    let log = "";
    child.stderr.on("data", (chunk) => (log = (log + chunk).slice(-4000)));
    for (const deadline = Date.now() + START_TIMEOUT_MS; child.exitCode === null && Date.now() < deadline; ) {
      if (await this.query("SELECT 1").catch(() => undefined)) return;
      await sleep(50);
    }
    throw new Error(`PostgreSQL did not start:\n${log}`);
  }

  /** Stops it and keeps its data. `immediate` is a crash: the next start recovers from the log. */
  async halt(mode: "fast" | "immediate" = "fast"): Promise<void> {
    const child = this.child;
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    child.kill(mode === "fast" ? "SIGINT" : "SIGQUIT");
    await once(child, "exit");
  }

  async restart(mode: "fast" | "immediate" = "fast"): Promise<void> {
    await this.halt(mode);
    await this.start();
  }

  /** Stops it for good and deletes its data. */
  async stop(): Promise<void> {
    await this.halt("immediate");
    process.off("exit", this.killAtExit);
    rmSync(this.dir, { recursive: true, force: true });
  }
}

export async function startPostgres(): Promise<Postgres> {
  const bin = findPostgres();
  if (!bin) throw new Error(`PostgreSQL is not installed; install it with: ${INSTALL_POSTGRES}`);
  const dir = mkdtempSync(join(tmpdir(), "berth-postgres-"));
  const owner = account();
  if (owner) chownSync(dir, owner.uid, owner.gid);
  const args = ["-D", dir, "--username=berth", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"];
  await promisify(execFile)(join(bin, "initdb"), args, { ...owner, cwd: dir });
  const postgres = new Postgres(bin, dir, await freePort());
  await postgres.start();
  return postgres;
}
