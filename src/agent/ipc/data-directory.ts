import { chmodSync, openSync, realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { describeError } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import { randomSecret } from "../../platform/network/tokens.ts";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import { readIfThere, writePrivately } from "../../platform/os/files.ts";

/** The shortest limit of any system on a socket's path. */
const SOCKET_PATH_BYTES = 103;

/** What an agent and its launcher keep on disk. Only their own account may enter it. */
export class DataDirectory {
  readonly path: string;
  readonly agentLock: string;
  readonly launcherLock: string;
  readonly launcherLog: string;
  readonly journal: string;
  readonly output: string;
  readonly containers: string;
  readonly volumes: string;
  readonly cache: string;
  readonly bundles: string;

  private fd: number | undefined;

  constructor(path: string) {
    this.path = resolve(path);
    this.agentLock = join(this.path, "agent.lock");
    this.launcherLock = join(this.path, "launcher.lock");
    this.launcherLog = join(this.path, "launcher.log");
    this.journal = join(this.path, "journal");
    this.output = join(this.path, "output");
    this.containers = join(this.path, "containers");
    this.volumes = join(this.path, "volumes");
    this.cache = join(this.path, "cache");
    this.bundles = join(this.path, "bundles");
  }

  create(): void {
    try {
      makeDirectorySync(this.path, 0o700);
      const { mode, uid } = statSync(this.path);
      // Whoever owns the directory can reach the launcher's socket, and so run programs as the agent.
      if (uid !== process.getuid?.()) throw new Error("it belongs to another account");
      if (mode & 0o077) chmodSync(this.path, 0o700);
    } catch (error) {
      throw new Error(`cannot use ${this.path} as the agent's data directory: ${describeError(error)}`);
    }
  }

  /**
   * A launcher outlives an upgrade of its agent, so these names are fixed. `visits` carries exec sessions. A path that
   * would be too long for a socket is reached through a descriptor of the directory.
   */
  socket(name: "launcher" | "cache" | "output" | "outline" | "visits" | "calls" | "listeners"): string {
    const path = join(this.path, `${name}.sock`);
    if (Buffer.byteLength(path) <= SOCKET_PATH_BYTES) return path;
    if (process.platform !== "linux") throw new Error(`${path} is too long for a socket; use a shorter --data-dir`);
    this.fd ??= openSync(this.path, "r");
    return `/proc/self/fd/${this.fd}/${name}.sock`;
  }

  /** The node's credential. It is made on first use, and synced: a node that lost it could not get its name back. */
  secret(): string {
    const path = join(this.path, "node.secret");
    const stored = readIfThere(path)?.trim();
    if (stored) return stored;
    const secret = randomSecret();
    writePrivately(path, `${secret}\n`);
    return secret;
  }

  /** A 32-bit number that tells this directory's processes, cgroups and scratch directories from another agent's. */
  nodeKey(): number {
    const { dev, ino } = statSync(this.path);
    // With the top bit set, no mark is a number that anyone would choose as a real limit.
    return (Number.parseInt(sha256(`${dev}:${ino}:${realpathSync(this.path)}`).slice(0, 8), 16) | 0x8000_0000) >>> 0;
  }
}

/** What the names of a node's cgroups, containers and scratch directories begin with. */
export function namePrefix(nodeKey: number): string {
  return `berth-${nodeKey.toString(16)}-`;
}
