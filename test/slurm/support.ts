import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll } from "vitest";
import { credentials, stdoutOf, useCluster } from "../cli/shared.ts";
import type { ClusterPlan } from "../support/cluster.ts";
import type { Sandbox } from "../support/sandbox.ts";

/** A directory of one test's own, and a shell in it that finds one system's commands. */
export class Desk {
  readonly dir: string;

  constructor(
    private readonly sandbox: Sandbox,
    private readonly env: Record<string, string>,
  ) {
    mkdirSync(sandbox.path("desks"), { recursive: true });
    this.dir = mkdtempSync(sandbox.path("desks", "desk-"));
  }

  write(name: string, text: string): this {
    writeFileSync(join(this.dir, name), text);
    return this;
  }

  read(name: string): string {
    return readFileSync(join(this.dir, name), "utf8");
  }

  run(script: string) {
    return this.sandbox.spawn("bash", ["-c", script], { cwd: this.dir, env: this.env }).done;
  }

  /** What a script that must succeed printed, less the last newline. */
  async say(script: string): Promise<string> {
    return (await stdoutOf(this.run(`set -e; ${script}`))).replace(/\n$/, "");
  }
}

/** One cluster for a file's tests, with Berth's commands ahead of any real Slurm's. */
export function useCommands(plan: ClusterPlan) {
  const cluster = useCluster(plan);
  const { sandbox } = cluster;
  beforeAll(async () => void (await stdoutOf(sandbox.run(["slurm", "install", "bin"]))));
  const PATH = `${sandbox.path("bin")}:${sandbox.env.PATH}`;
  const desk = (env = {}) => new Desk(sandbox, { ...credentials(cluster), PATH, BERTH: sandbox.program, ...env });
  return { cluster, desk };
}
