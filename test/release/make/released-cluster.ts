import assert from "node:assert";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Berth, JobSpec } from "../../../src/client/index.ts";
import type { AgentOptions, TestAgent } from "../../support/agent.ts";
import { TestCluster } from "../../support/cluster.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { until } from "../../support/until.ts";
import { AGENT_ENV, clockAt } from "../fixture.ts";

/** A cluster in which the servers, the agents, the command line and the SDK are all those of a release. */
export class ReleasedCluster extends TestCluster {
  private constructor(
    sandbox: Sandbox,
    private readonly sdk: typeof Berth,
    readonly protocol: number,
  ) {
    super(sandbox);
  }

  static async of(checkout: string): Promise<ReleasedCluster> {
    const load = (path: string) => import(pathToFileURL(join(checkout, path)).href);
    const sandbox = new Sandbox(join(checkout, "dist"));
    const [{ Berth }, { PROTOCOL_VERSION }] = await Promise.all([
      load("dist/sdk.js"),
      load("src/model/wire/protocol.ts"),
    ]);
    return new ReleasedCluster(sandbox, Berth, PROTOCOL_VERSION);
  }

  override client({ token = this.adminToken } = {}): Berth {
    const client = new this.sdk({ server: this.urls, token, patience: { unreachedMs: 60_000, lostReplyMs: 60_000 } });
    this.defer(() => client.close());
    return client;
  }

  override addAgent(name: string, options: AgentOptions = {}): Promise<TestAgent> {
    return super.addAgent(name, { memory: "4G", gpus: 0, ...options, env: { ...AGENT_ENV, ...options.env } });
  }

  /** For the processes that start from now on. */
  setClock(instant: string): void {
    Object.assign(this.sandbox.env, clockAt(instant));
  }

  /** The cluster's time, so many hours from now. */
  inHours(hours: number): string {
    return new Date(Date.now() + Number(this.sandbox.env.FIXTURE_SHIFT_MS) + hours * 3_600_000).toISOString();
  }

  /** `berth ARGS…`, which must succeed. */
  async say(...args: string[]): Promise<string> {
    const { code, stdout, stderr } = await this.berth(...args);
    assert.equal(code, 0, `berth ${args.join(" ")}: ${stderr}`);
    return stdout;
  }

  async submitFile(name: string, text: string, ...flags: string[]): Promise<number> {
    return Number(await this.say("submit", "-f", this.sandbox.write(`work/${name}`, text), "--clean-env", ...flags));
  }

  /** Submits a script of `sh`. */
  async submit(name: string, script: string, spec: JobSpec = {}, client = this.admin): Promise<number> {
    return (await client.submit({ name, command: ["sh", "-c", script], ...spec })).job.id;
  }

  async reaches(state: string, job: number | Promise<number>): Promise<number> {
    const id = await job;
    await until(async () => (await this.admin.job(id)).state === state, { what: `job ${id} to be ${state}` });
    return id;
  }

  /** Stops the server, runs `meanwhile`, and starts it again. */
  async reconfigure(options: object, meanwhile?: () => unknown): Promise<void> {
    await this.server.stop();
    await meanwhile?.();
    Object.assign(this.server.options, options);
    await this.server.start();
  }

  /** A program of PostgreSQL's, on the cluster's database. */
  postgres(program: string, ...args: string[]): string {
    return execFileSync(program, [...args, this.server.options.database!], { encoding: "utf8", maxBuffer: 2 ** 28 });
  }
}
