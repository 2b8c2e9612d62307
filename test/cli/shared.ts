import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { type ClusterPlan, TestCluster } from "../support/cluster.ts";
import { type Outcome, Sandbox } from "../support/sandbox.ts";

/** One cluster for all the tests of a file. */
export function useCluster(plan: ClusterPlan): TestCluster {
  const cluster = new TestCluster();
  beforeAll(async () => void (await cluster.start(plan)));
  afterAll(() => cluster.destroy());
  return cluster;
}

export function newSandbox(): Sandbox {
  const sandbox = new Sandbox();
  onTestFinished(() => sandbox.destroy());
  return sandbox;
}

/** What a command that must succeed printed. */
export async function stdoutOf(running: Promise<Outcome>): Promise<string> {
  const { code, stdout, stderr } = await running;
  expect(code, stderr).toBe(0);
  return stdout;
}

export async function jsonOf(running: Promise<Outcome>) {
  return JSON.parse(await stdoutOf(running));
}

/** Runs a script of bash, in which `$BERTH` is the program. */
export async function shell(sandbox: Sandbox, script: string, env: Record<string, string> = {}): Promise<Outcome> {
  const child = spawn("bash", ["-c", script], {
    cwd: sandbox.dir,
    env: { ...sandbox.env, BERTH: sandbox.program, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code, stdout, stderr };
}

export function credentials(cluster: TestCluster): Record<string, string> {
  return { BERTH_SERVER: cluster.urls, BERTH_TOKEN: cluster.adminToken };
}
