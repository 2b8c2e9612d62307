import { copyFileSync, existsSync } from "node:fs";
import { userInfo } from "node:os";
import { Berth, type BerthOptions, type NewUser, type NodeView } from "../../src/client/index.ts";
import { secretsKeyPath } from "../../src/server/startup/secrets-key.ts";
import { type AgentOptions, TestAgent } from "./agent.ts";
import type { Daemon } from "./daemon.ts";
import { Evidence } from "./evidence.ts";
import { freePort } from "./ports.ts";
import { Relay } from "./relay.ts";
import { type Outcome, type Running, type RunOptions, Sandbox } from "./sandbox.ts";
import { type ServerOptions, TestServer } from "./server.ts";
import { until } from "./until.ts";

export interface ClusterPlan extends ServerOptions {
  /** How many. Default: 1. More need a `database`. */
  servers?: number;
  /** By name. */
  agents?: Record<string, AgentOptions>;
}

/** A loaded machine may be slow to answer, and that must not pass for an outage. */
const PATIENCE = { unreachedMs: 60_000, unavailableMs: 60_000, lostReplyMs: 60_000, outageMs: 90_000 };

/** A loaded machine must not make a standby take over in the middle of a story. One that kills a leader sets its own. */
const STEADY_LEASE = "60s";

/** Servers and agents as real processes on loopback, in a sandbox of their own. `destroy` leaves nothing behind. */
export class TestCluster {
  readonly sandbox: Sandbox;
  readonly evidence: Evidence;
  readonly servers: TestServer[] = [];
  readonly agents: TestAgent[] = [];
  private serverDefaults: ServerOptions = {};
  private tokens: { admin: string; joinFile: string } | undefined;
  private adminClient: Berth | undefined;
  private readonly cleanUps: (() => unknown)[] = [];

  constructor(sandbox: Sandbox = new Sandbox()) {
    this.sandbox = sandbox;
    this.evidence = new Evidence(sandbox.path("evidence"));
  }

  /** Starts the servers together, then the agents, and waits until each node is ready. */
  async start({ servers = 1, agents = {}, ...options }: ClusterPlan = {}): Promise<this> {
    this.serverDefaults = {
      ...(options.database && { blobs: this.sandbox.path("blobs") }),
      ...(servers > 1 && { lease: STEADY_LEASE }),
      ...options,
    };
    await Promise.all(Array.from({ length: servers }, () => this.addServer()));
    await this.addAgents(agents);
    return this;
  }

  async addServer(options: ServerOptions = {}): Promise<TestServer> {
    const port = await freePort();
    const name = `server-${this.servers.length + 1}`;
    const server = new TestServer(this.sandbox, name, port, { ...this.serverDefaults, ...options });
    this.servers.push(server);
    await server.start();
    this.shareSecretsKey();
    return server;
  }

  /** Waits until its node is ready. It has 2 CPUs unless told otherwise, whatever the machine has. */
  async addAgent(name: string, options: AgentOptions = {}): Promise<TestAgent> {
    const defaults = { server: this.urls, tokenFile: this.credentials().joinFile, cpus: 2, address: "127.0.0.1" };
    const agent = new TestAgent(this.sandbox, name, { ...defaults, ...options });
    this.agents.push(agent);
    await agent.start();
    await until(async () => !agent.running || (await this.node(name))?.state === "ready", { what: `${name} to join` });
    if (!agent.running) throw new Error(`${name} ended as it started:\n${agent.log()}`);
    return agent;
  }

  addAgents(agents: Record<string, AgentOptions>): Promise<TestAgent[]> {
    return Promise.all(Object.entries(agents).map(([name, options]) => this.addAgent(name, options)));
  }

  /** The first server. */
  get server(): TestServer {
    return found(this.servers[0], "server");
  }

  get urls(): string {
    return this.servers.map((server) => server.url).join(",");
  }

  agent(name: string): TestAgent {
    const agent = this.agents.findLast((each) => each.name === name);
    return found(agent, `agent ${name}`);
  }

  /** Waits until one of `among` says that it leads. */
  leader(among: TestServer[] = this.servers): Promise<TestServer> {
    const ifLeading = async (server: TestServer): Promise<TestServer> =>
      (await server.role()) === "leader" ? server : Promise.reject(new Error(`${server.name} does not lead`));
    return until(() => Promise.any(among.map(ifLeading)), { what: "a leader" });
  }

  get adminToken(): string {
    return this.credentials().admin;
  }

  /** The first administrator, through the servers that there were at first use. */
  get admin(): Berth {
    this.adminClient ??= this.client();
    return this.adminClient;
  }

  /** Default: the administrator's, through all servers, and patient. */
  client(options: Partial<BerthOptions> = {}): Berth {
    const client = new Berth({ server: this.urls, token: this.adminToken, patience: PATIENCE, ...options });
    this.defer(() => client.close());
    return client;
  }

  /** Adds a user whose tasks run under the account of the tests. */
  async addUser(name: string, settings: Partial<NewUser> = {}): Promise<Berth & { token: string }> {
    const { token } = await this.admin.addUser({ name, unixUser: userInfo().username, ...settings });
    return Object.assign(this.client({ token }), { token });
  }

  /** Starts `berth ARGS…` as the administrator, unless `env` has another BERTH_TOKEN. */
  launch(args: string[], options: RunOptions = {}): Running {
    const env = { BERTH_SERVER: this.urls, BERTH_TOKEN: this.adminToken, ...options.env };
    return this.sandbox.launch(args, { ...options, env });
  }

  /** Runs `berth ARGS…` to its end. */
  berth(...args: string[]): Promise<Outcome> {
    return this.launch(args).done;
  }

  async node(name: string): Promise<NodeView | undefined> {
    return (await this.admin.nodes()).find((node) => node.name === name);
  }

  async relay(port: number = this.server.port): Promise<Relay> {
    const relay = await Relay.to(port);
    this.defer(() => relay.close());
    return relay;
  }

  /** `destroy` runs these once the processes are gone, last first. */
  defer(cleanUp: () => unknown): void {
    this.cleanUps.push(cleanUp);
  }

  /** The end of each daemon's log. */
  logs(lines = 25): string {
    const tail = (daemon: Daemon): string => daemon.log().trimEnd().split("\n").slice(-lines).join("\n");
    return [...this.servers, ...this.agents].map((daemon) => `--- ${daemon.name}\n${tail(daemon)}`).join("\n");
  }

  async destroy(): Promise<void> {
    await Promise.all([...this.agents, ...this.servers].map((daemon) => daemon.kill()));
    await Promise.all(this.agents.map((agent) => agent.ensureLauncher()));
    await this.sandbox.killAll();
    for (const cleanUp of this.cleanUps.splice(0).reverse()) await cleanUp();
    await this.sandbox.destroy();
  }

  /** As the manual asks of an administrator. Any server may lead, even the first time, whichever created the cluster. */
  private shareSecretsKey(): void {
    const creator = this.servers.find(({ dataDir }) => existsSync(secretsKeyPath(dataDir)));
    for (const { dataDir, options } of this.servers) {
      const isPeer = options.database !== undefined && options.database === creator?.options.database;
      if (creator && isPeer && existsSync(dataDir) && !existsSync(secretsKeyPath(dataDir)))
        copyFileSync(secretsKeyPath(creator.dataDir), secretsKeyPath(dataDir));
    }
  }

  private credentials(): { admin: string; joinFile: string } {
    if (!this.tokens) {
      const creator = this.servers.find((server) => server.hasTokens());
      const server = found(creator, "server that created the cluster");
      this.tokens = { admin: server.token("admin"), joinFile: this.sandbox.write("join.token", server.token("join")) };
    }
    return this.tokens;
  }
}

function found<T>(thing: T | undefined, what: string): T {
  if (thing === undefined) throw new Error(`this cluster has no ${what}`);
  return thing;
}
