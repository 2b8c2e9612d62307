import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync } from "node:fs";
import type { Running, RunOptions, Sandbox } from "../sandbox.ts";

export const OPS_UID = 43_210;

/**
 * Whatever Berth or ssh might change on a machine, or read of its accounts, is replaced. All of /etc is, with links
 * to the rest: a mount on passwd alone is undone when an account is added outside, and ssh would use the real home.
 */
const ISOLATE = `
ip link set lo up
for directory in /run /var/spool /sys/fs/cgroup; do
  if test -d "$directory"; then mount -t tmpfs -o mode=755 none "$directory"; fi
done
mkdir /run/real-etc /run/etc
mount --rbind /etc /run/real-etc
ln -s /run/real-etc/* /run/etc
rm -f /run/etc/passwd /run/etc/shadow /run/etc/hosts /run/etc/systemd
mkdir /run/etc/systemd
cp "$1" /run/etc/passwd
cp "$2" /run/etc/hosts
mount --bind /run/etc /etc
echo isolated
exec cat`;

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
    return String(this.holder?.pid);
  }

  /** Both root and ops have that home. */
  async create(home: string, hostsFile: string): Promise<void> {
    const accounts = [`root:*:0:0::${home}:/bin/sh`, `ops:*:${OPS_UID}:${OPS_UID}::${home}:/bin/sh`];
    const passwd = [...accounts, "sshd:*:100:65534::/run/sshd:/bin/false", ""].join("\n");
    const files = [this.write("passwd", passwd), hostsFile];
    const holder = spawn("unshare", ["--net", "--mount", "sh", "-ec", ISOLATE, "sh", ...files], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    this.holder = holder;
    const [said] = await Promise.race([once(holder.stdout, "data"), once(holder, "exit")]);
    if (String(said) !== "isolated\n") throw new Error(`${this.name} could not be given namespaces`);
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
