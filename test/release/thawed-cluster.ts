import { readFileSync, writeFileSync } from "node:fs";
import { extract } from "tar";
import { onTestFinished } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import type { ServerOptions } from "../support/server.ts";
import { AGENT_ENV, clockAt, type Database, fixturePath, type Manifest, NODES, readManifest } from "./fixture.ts";
import { type Observed, observe } from "./observe.ts";

/** Today's Berth on a copy of what a release stored, with the machine's own clock. It lasts for one test. */
export class ThawedCluster extends TestCluster {
  readonly manifest: Manifest;

  constructor(
    readonly release: string,
    readonly database: Database,
  ) {
    super();
    this.manifest = readManifest(release, database);
    onTestFinished(async ({ task }) => {
      if (task.result?.state === "fail") console.error(this.logs());
      await this.destroy();
    });
  }

  /** The server's directory or the agents', or only those `entries` of it. */
  unpack(part: "server" | "agents", entries: string[] = []): void {
    const file = fixturePath(this.release, `${this.database}-${part}.tar.gz`);
    extract({ file, cwd: this.sandbox.dir, sync: true }, entries);
    if (part === "agents") this.moveJournals();
  }

  /** A journal names its files by absolute paths, and a real upgrade leaves the directory where it was. */
  private moveJournals(): void {
    for (const name of Object.keys(NODES)) {
      const journal = this.sandbox.path("nodes", name, "journal");
      writeFileSync(journal, readFileSync(journal, "utf8").replaceAll(this.manifest.root, this.sandbox.dir));
    }
  }

  /** Nothing is pruned for its age, and no node is given up on before its agent is started. */
  async open(options: ServerOptions = {}): Promise<void> {
    const env = clockAt(new Date().toISOString());
    await this.start({ env, dataDir: this.sandbox.path("server"), keep: "36500d", nodeTimeout: "1h", ...options });
  }

  /** n2 has the join token that it was given before the cluster was restored. */
  async startAgents(): Promise<void> {
    this.unpack("agents");
    const tokenFile = this.sandbox.write("first-join.token", this.manifest.firstJoinToken);
    await this.addAgents({ n1: { ...NODES.n1, env: AGENT_ENV }, n2: { ...NODES.n2, env: AGENT_ENV, tokenFile } });
  }

  observe(): Promise<Observed> {
    const { users, frozenAt } = this.manifest;
    const clients = Object.entries(users).map(([name, token]) => [name, this.client({ token })]);
    return observe(this.admin, Object.fromEntries(clients), frozenAt);
  }

  /** The first job that had that name when the cluster was frozen. */
  idOf(name: string): number {
    const job = this.manifest.observed.jobs.find(({ view }) => view.name === name);
    if (!job) throw new Error(`the fixture has no job named ${name}`);
    return job.view.id;
  }
}
