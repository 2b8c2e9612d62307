import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { freePort } from "./ports.ts";
import { type Outcome, type Running, type RunOptions, Sandbox } from "./sandbox.ts";
import { until } from "./until.ts";

export const SLURM_PROGRAMS = ["munged", "slurmctld", "slurmd"];
export const SLURM_INSTALL = "apt-get install slurmctld slurmd slurm-client munge";

/** The daemons listen where their host's name leads, so each gets a name of its own that leads to loopback. */
const AS_LOCALHOST = ["--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"];

/**
 * A real Slurm, tuned to start jobs at once: one node, `n1`, in the partition `main`. It has its own key, socket, ports
 * and directories, and no accounting. It needs root.
 */
export class TestSlurm {
  readonly sandbox: Sandbox;
  /** Slurm's commands need these. Without them they would ask DNS for a cluster. */
  readonly env: Record<string, string>;
  private readonly daemons: Running[] = [];

  constructor(sandbox: Sandbox = new Sandbox()) {
    this.sandbox = sandbox;
    this.env = { SLURM_CONF: this.path("slurm.conf") };
  }

  /** The node claims `cpus`, whatever the machine has. Waits until it takes jobs. */
  async start({ cpus = 16 } = {}): Promise<this> {
    for (const name of ["state", "spool"]) mkdirSync(this.path(name), { recursive: true });
    this.sandbox.write("slurm/munge.key", randomBytes(128));
    this.sandbox.write("slurm/slurm.conf", this.configuration(cpus, await freePort(), await freePort()));
    const files = ["key", "pid", "log", "seed"].map((kind) => `--${kind}-file=${this.path(`munge.${kind}`)}`);
    this.daemons.push(this.launch("munged", ["--foreground", `--socket=${this.path("munge")}`, ...files]));
    await this.waitFor("munged", () => existsSync(this.path("munge")));
    this.daemons.push(this.launch("unshare", [...AS_LOCALHOST, "slurmctld", "-D"]));
    await this.waitFor("slurmctld", () => this.log("slurmctld").includes("Running as primary controller"));
    this.daemons.push(this.launch("unshare", [...AS_LOCALHOST, "slurmd", "-D", "-N", "n1"]));
    await this.waitFor("slurmd", async () => (await this.run("sinfo", ["-h", "-o", "%t"])).stdout.trim() === "idle");
    return this;
  }

  launch(program: string, args: string[], options: RunOptions = {}): Running {
    return this.sandbox.spawn(program, args, { ...options, env: { ...this.env, ...options.env } });
  }

  /** Runs one of Slurm's commands, or a program that calls them, to its end. */
  run(program: string, args: string[], options?: RunOptions): Promise<Outcome> {
    return this.launch(program, args, options).done;
  }

  log(daemon: string): string {
    const path = this.path(`${daemon}.log`);
    return existsSync(path) ? readFileSync(path, "utf8") : "";
  }

  destroy(): Promise<void> {
    for (const { child } of this.daemons) child.kill("SIGKILL");
    return this.sandbox.destroy();
  }

  private path(name: string): string {
    return this.sandbox.path("slurm", name);
  }

  private async waitFor(what: string, isReady: () => boolean | Promise<boolean>): Promise<void> {
    const ended = (): Running | undefined => this.daemons.find(({ child }) => child.exitCode !== null);
    await until(async () => ended() || (await isReady()), { what });
    const daemon = ended();
    if (daemon) throw new Error(`${daemon.child.spawnargs.join(" ")} ended:\n${daemon.seen.stderr}`);
  }

  private configuration(cpus: number, controllerPort: number, nodePort: number): string {
    return `ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=${controllerPort}
SlurmdPort=${nodePort}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=${this.path("munge")}
StateSaveLocation=${this.path("state")}
SlurmdSpoolDir=${this.path("spool")}
SlurmctldPidFile=${this.path("slurmctld.pid")}
SlurmdPidFile=${this.path("slurmd.pid")}
SlurmctldLogFile=${this.path("slurmctld.log")}
SlurmdLogFile=${this.path("slurmd.log")}
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
MaxArraySize=100001
MaxJobCount=200000
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=${cpus} RealMemory=16000
PartitionName=main Nodes=n1 Default=YES MaxTime=INFINITE State=UP
`;
  }
}
