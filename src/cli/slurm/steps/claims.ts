import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode } from "../../../platform/errors.ts";
import { type NodeResources, place, type Share, type StepPlan } from "./plan.ts";

const CLAIM = /^claim-(\d+)$/;
const RETRY_MS = 100;

/**
 * Lets the steps of one job share its resources, as `srun -n 1 task &` in a loop needs. Each `srun` keeps its claim in a
 * file of the job's own directory, which counts for as long as that process lives.
 */
export class StepClaims {
  private readonly ownFile: string;

  constructor(
    private readonly directory: string,
    private readonly jobNodes: NodeResources[],
  ) {
    this.ownFile = join(directory, `claim-${process.pid}`);
  }

  takeStepNumber(): number {
    for (let number = readdirSync(this.directory).filter((name) => name.startsWith("step-")).length; ; number++) {
      try {
        writeFileSync(join(this.directory, `step-${number}`), "", { flag: "wx" });
        return number;
      } catch (error) {
        if (errorCode(error) !== "EEXIST") throw error;
      }
    }
  }

  /** Waits for free resources. A claim is written and then checked, so of two that clash, at least one sees the other. */
  async claim(plan: StepPlan): Promise<Share[]> {
    process.once("exit", () => this.release());
    for (;;) {
      const shares = place(plan, this.free());
      if (shares) {
        writeFileSync(`${this.ownFile}.new`, JSON.stringify(shares));
        renameSync(`${this.ownFile}.new`, this.ownFile);
        const free = this.free();
        const isFree = ({ rank, cpus, gpus }: Share): boolean => {
          const node = free[rank] as NodeResources;
          return cpus <= node.cpus && gpus.every((gpu) => node.gpus.includes(gpu));
        };
        if (shares.every(isFree)) return shares;
        this.release();
      }
      await sleep(RETRY_MS * (0.5 + Math.random()));
    }
  }

  private release(): void {
    rmSync(this.ownFile, { force: true });
  }

  /** What the other steps leave. */
  private free(): NodeResources[] {
    const free = this.jobNodes.map((node) => ({ ...node }));
    for (const { rank, cpus, gpus } of readdirSync(this.directory).flatMap((name) => this.read(name))) {
      const node = free[rank] as NodeResources;
      node.cpus = Math.max(0, node.cpus - cpus);
      node.gpus = node.gpus.filter((gpu) => !gpus.includes(gpu));
    }
    return free;
  }

  private read(name: string): Share[] {
    const pid = Number(CLAIM.exec(name)?.[1]);
    if (!pid || pid === process.pid) return [];
    try {
      process.kill(pid, 0);
      return JSON.parse(readFileSync(join(this.directory, name), "utf8"));
    } catch (error) {
      if (["ESRCH", "EPERM", "ENOENT"].includes(errorCode(error))) return [];
      throw error;
    }
  }
}
