import { readFileSync } from "node:fs";
import { type ClusterPlan, TestCluster } from "../test/support/cluster.ts";
import { type Postgres, startPostgres } from "../test/support/postgres.ts";
import { findProgram } from "../test/support/programs.ts";
import { Sandbox } from "../test/support/sandbox.ts";
import { SLURM_INSTALL, SLURM_PROGRAMS, TestSlurm } from "../test/support/slurm.ts";

export interface Target {
  what: string;
  value: number;
  bound: "at least" | "at most";
  limit: number;
}

export interface Report {
  title: string;
  /** The first row is the heading. */
  rows: string[][];
  notes: string[];
  targets: Target[];
}

/**
 * With `quick` it is too small to say anything about speed. It throws if the work was not done and recorded. `loads`
 * names some of the loads of a benchmark that has several, and is empty for all.
 */
export type Benchmark = (lab: Lab, quick: boolean, loads: string[]) => Promise<Report | Report[]>;

export const NO_SLURM = `Slurm was left out. It needs root, and: ${SLURM_INSTALL}`;

/** Starts what a benchmark needs, and takes it all away afterwards. */
export class Lab {
  private readonly cleanUps: (() => unknown)[] = [];

  async cluster(plan: ClusterPlan): Promise<TestCluster> {
    const cluster = new TestCluster();
    this.defer(() => cluster.destroy());
    return await cluster.start(plan);
  }

  /** With its default settings, which sync every commit. */
  async postgres(): Promise<Postgres> {
    const postgres = await startPostgres();
    this.defer(() => postgres.stop());
    return postgres;
  }

  /** Undefined where it cannot run. */
  async slurm(cpus: number): Promise<TestSlurm | undefined> {
    if (process.getuid?.() !== 0 || !SLURM_PROGRAMS.every((program) => findProgram(program))) return undefined;
    const slurm = new TestSlurm();
    this.defer(() => slurm.destroy());
    return await slurm.start({ cpus });
  }

  sandbox(): Sandbox {
    const sandbox = new Sandbox();
    this.defer(() => sandbox.destroy());
    return sandbox;
  }

  defer(cleanUp: () => unknown): void {
    this.cleanUps.push(cleanUp);
  }

  async clear(): Promise<void> {
    for (const cleanUp of this.cleanUps.splice(0).reverse()) await cleanUp();
  }
}

export function verify(holds: boolean, otherwise: string): void {
  if (!holds) throw new Error(otherwise);
}

/** Runs `berth ARGS…`, and returns what it printed. */
export async function berth(cluster: TestCluster, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await cluster.berth(...args);
  verify(code === 0, `berth ${args.join(" ")} exited with ${code}: ${stdout}${stderr}`);
  return stdout;
}

/** A process's resident set: as it is, or the most that it has been. */
export function residentMibOf(pid: number, when: "now" | "peak"): number {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  return Number((when === "now" ? /VmRSS:\s+(\d+)/ : /VmHWM:\s+(\d+)/).exec(status)?.[1]) / 1024;
}

/** The server's. */
export function residentMib({ server }: TestCluster, when: "now" | "peak" = "now"): number {
  return residentMibOf(server.pid as number, when);
}

/** Returns how many attempts the stored history holds. */
export async function verifyHistory(cluster: TestCluster): Promise<number> {
  const { violations, checked } = await cluster.admin.audit();
  verify(violations.length === 0, `the audit failed: ${violations[0]?.message}`);
  return checked.attempts;
}
