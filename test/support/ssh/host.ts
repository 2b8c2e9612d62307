import { type ChildProcess, execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, cpSync, existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { isLauncher, type ProcessInfo, processesOf } from "../pids.ts";
import { findProgram } from "../programs.ts";
import type { Sandbox } from "../sandbox.ts";
import { until } from "../until.ts";
import { Machine, OPS_UID } from "./machine.ts";

export const SSHD = findProgram("sshd") ?? "/usr/sbin/sshd";

/** Those of PATH with a Python 3.12 that ops can run, which one in root's home is not. */
export const PYTHON_DIRECTORIES = (process.env.PATH ?? "")
  .split(":")
  .filter((directory) => spawnSync(join(directory, "python3.12"), ["-V"], { uid: OPS_UID, gid: OPS_UID }).status === 0);

export interface HostPlan {
  /** Default: this machine's. */
  node?: "none" | "too old";
  /** What the stand-ins for crontab, systemctl and loginctl allow. Default: `has-cron`. */
  boot?: ("has-cron" | "has-systemd" | "may-linger")[];
  /** More lines for sshd_config, which beat the usual ones. */
  sshd?: string[];
  /** A name under `homes`. Default: the host's. */
  home?: string;
  /** More programs for the start of its PATH, as scripts. */
  programs?: Record<string, string>;
  /** Without it, the host reaches its own subnet only. Default: true. */
  gateway?: boolean;
  /** What the real sudo does for ops. With this, root has a private home of its own. */
  sudo?: "free" | "asks" | "missing";
}

const PREPARE = `
mkdir -m 755 /run/sshd
mkdir -m 1777 /run/boot /run/tmp
bin=$1 node=$2 kind=$3
shift 3
for flag; do touch "/run/boot/$flag"; done
case $kind in
  own) touch "$bin/node" && mount --bind "$node" "$bin/node" ;;
  none) if test -e /usr/bin/node; then mount --bind /dev/null /usr/bin/node; fi ;;
esac`;

/** Debian's defaults. PAM accepts every account and no password. */
const PREPARE_SUDO = `
if test "$1" = missing; then exec mount --bind /dev/null /usr/bin/sudo; fi
mkdir -p /etc/pam.d
printf '%s\\n' 'auth required pam_deny.so' 'account required pam_permit.so' 'session required pam_permit.so' >/etc/pam.d/sudo
printf '%s\\n' "Defaults env_reset, use_pty, !fqdn, secure_path=\\"$2\\"" "ops ALL=(ALL:ALL) $3 ALL" >/etc/sudoers
chmod 440 /etc/sudoers`;

export function makeKey(path: string): void {
  for (const file of [path, `${path}.pub`]) rmSync(file, { force: true });
  execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", path]);
}

/** A machine with a real sshd, and a process namespace in which a reboot ends everything. It claims four CPUs. */
export class SshHost extends Machine {
  readonly address: string;
  readonly home: string;
  readonly rootsHome: string;
  readonly plan: HostPlan;
  private init: ChildProcess | undefined;

  constructor(sandbox: Sandbox, name: string, address: string, plan: HostPlan) {
    super(sandbox, name);
    this.address = address;
    this.plan = plan;
    this.home = sandbox.path("homes", plan.home ?? name);
    this.rootsHome = plan.sudo ? sandbox.path("homes", `root-of-${name}`) : this.home;
  }

  async prepare(hosts: string[], authorizedKeys: string): Promise<void> {
    const { node, boot = ["has-cron"], sshd = [], programs = {} } = this.plan;
    mkdirSync(this.home, { recursive: true });
    chownSync(this.home, OPS_UID, OPS_UID);
    cpSync(fileURLToPath(new URL("./stand-ins", import.meta.url)), this.path("bin"), { recursive: true });
    for (const [name, script] of Object.entries({ ...programs, ...(node === "too old" && { node: "echo v18.20.4" }) }))
      this.write(`bin/${name}`, `#!/bin/sh\n${script}\n`, 0o755);
    makeKey(this.path("host_key"));
    const config = [
      ...sshd,
      `HostKey ${this.path("host_key")}`,
      `AuthorizedKeysFile ${authorizedKeys}`,
      `SetEnv PATH=${this.searchPath} BERTH_AGENT_CPUS=4 BERTH_AGENT_RUNTIME=none TMPDIR=/run/tmp`,
      ...["PidFile none", "StrictModes no", "UsePAM no", "PasswordAuthentication no"],
      // The default, post-quantum exchange is most of what a login costs.
      "KexAlgorithms curve25519-sha256",
    ];
    this.write("sshd_config", config.join("\n"));
    mkdirSync(this.rootsHome, { recursive: true, mode: 0o700 });
    await this.create(this.home, hosts, this.rootsHome);
    await this.sh(PREPARE, this.path("bin"), process.execPath, node ?? "own", ...boot);
    if (this.plan.sudo) await this.setSudo(this.plan.sudo);
  }

  async setSudo(kind: NonNullable<HostPlan["sudo"]>): Promise<void> {
    await this.sh(PREPARE_SUDO, kind, this.searchPath, kind === "free" ? "NOPASSWD:" : "");
  }

  async boot(): Promise<void> {
    const script = fileURLToPath(new URL("./boot.sh", import.meta.url));
    const command = ["unshare", "--pid", "--kill-child", "--mount-proc", "env", `PATH=${this.searchPath}`];
    this.init = spawn("nsenter", this.entering([...command, "sh", script, SSHD, this.path("sshd_config")]));
    let log = "";
    this.init.stderr?.on("data", (text) => (log += text));
    await until(() => log.includes("Server listening") || this.init?.exitCode !== null);
    if (this.init.exitCode !== null) throw new Error(`${this.name} did not boot:\n${log}`);
  }

  async powerOff(): Promise<void> {
    if (!this.init || this.init.exitCode !== null) return;
    this.init.stdin?.end();
    await once(this.init, "exit");
  }

  async reboot(): Promise<void> {
    await this.powerOff();
    await this.boot();
  }

  /** The directory of this host's agent, if it has one. */
  directory(home = this.home): string | undefined {
    const nodes = join(home, ".berth/nodes");
    const name = (existsSync(nodes) ? readdirSync(nodes) : []).find((each) => each.slice(0, -13) === this.name);
    return name && join(nodes, name);
  }

  /** Its supervisor, agent and launcher. */
  daemons(): ProcessInfo[] {
    return processesOf(this.sandbox.dir).filter(({ command }) => command.includes(`/.berth/nodes/${this.name}-`));
  }

  agent(): ProcessInfo | undefined {
    return this.daemons().find(({ command }) => command.includes("/berth.js agent "));
  }

  launcher(): ProcessInfo | undefined {
    return this.daemons().find(isLauncher);
  }

  private get searchPath(): string {
    return [this.path("bin"), "/usr/bin", "/bin", ...PYTHON_DIRECTORIES].join(":");
  }
}
