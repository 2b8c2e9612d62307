import type { ChildProcess } from "node:child_process";
import { chmodSync, chownSync, mkdirSync } from "node:fs";
import type { Running, RunOptions, Sandbox } from "../sandbox.ts";
import { holdNamespaces } from "./isolation.ts";

export const OPS_UID = 43_210;
const ANN_UID = 43_211;

/**
 * Network and mount namespaces with accounts of their own. They have no names and no link to this machine's network,
 * so they clash with nothing, and they end with the test's process.
 */
export class Machine {
  readonly sandbox: Sandbox;
  readonly name: string;
  private holder: ChildProcess | undefined;

  constructor(sandbox: Sandbox, name: string) {
    this.sandbox = sandbox;
    this.name = name;
    mkdirSync(this.path(), { recursive: true, mode: 0o755 });
  }

  path(...parts: string[]): string {
    return this.sandbox.path("machines", this.name, ...parts);
  }

  get pid(): string {
    // The id of a holder that has ended may have passed to a process outside.
    if (!this.holder || this.holder.exitCode !== null || this.holder.signalCode !== null)
      throw new Error(`${this.name} has no namespaces`);
    return String(this.holder.pid);
  }

  /** Its accounts are root, ops and ann. `home` is that of ops. `hosts` are lines for /etc/hosts. */
  async create(home: string, hosts: string[], rootsHome = home): Promise<void> {
    mkdirSync(this.path("ann"));
    chownSync(this.path("ann"), ANN_UID, ANN_UID);
    const accounts = [
      `root:*:0:0::${rootsHome}:/bin/sh`,
      `ops:*:${OPS_UID}:${OPS_UID}::${home}:/bin/sh`,
      `ann:*:${ANN_UID}:${ANN_UID}::${this.path("ann")}:/bin/sh`,
    ];
    const etc = {
      passwd: [...accounts, "sshd:*:100:65534::/run/sshd:/bin/false"],
      group: ["root:*:0:", `ops:*:${OPS_UID}:`, `ann:*:${ANN_UID}:`],
      hosts: ["127.0.0.1 localhost", ...hosts],
      "nsswitch.conf": ["passwd: files", "group: files", "shadow: files", "hosts: files"],
    };
    for (const [name, lines] of Object.entries(etc)) this.write(`etc/${name}`, `${lines.join("\n")}\n`);
    this.holder = await holdNamespaces(this.path("etc"));
  }

  close(): void {
    this.holder?.kill("SIGKILL");
  }

  /** A file that its accounts can read. */
  write(name: string, content: string, mode = 0o644): string {
    const path = this.sandbox.write(`machines/${this.name}/${name}`, content);
    chmodSync(path, mode);
    return path;
  }

  /** What nsenter needs to run a command here, in the sandbox's directory. */
  entering(command: string[]): string[] {
    return ["--target", this.pid, "--net", "--mount", "env", "--chdir", this.sandbox.dir, ...command];
  }

  launch(command: string[], options?: RunOptions): Running {
    return this.sandbox.spawn("nsenter", this.entering(command), options);
  }

  /** Runs a script that must succeed. */
  async sh(script: string, ...args: string[]): Promise<string> {
    const { code, stdout, stderr } = await this.launch(["sh", "-ec", script, "sh", ...args]).done;
    if (code !== 0) throw new Error(`On ${this.name}, this failed: ${script}\n${stderr}`);
    return stdout;
  }
}
