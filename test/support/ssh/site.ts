import { once } from "node:events";
import { mkdirSync, readFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type ListenOptions, type NetConnectOpts } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { Berth } from "../../../src/client/index.ts";
import type { HostOutcome } from "../../../src/ssh/apply.ts";
import { needs, needsRoot } from "../needs.ts";
import { type Outcome, Sandbox } from "../sandbox.ts";
import { until } from "../until.ts";
import { type HostPlan, makeKey, SSHD, SshHost } from "./host.ts";
import { Machine } from "./machine.ts";

/** The head's address on the hosts' subnet, and one beyond it, on which servers listen. */
const GATEWAY = "10.1.0.1";
export const SERVER_ADDRESS = "10.2.0.1";

const PATIENCE = { unreachedMs: 60_000, unavailableMs: 60_000, lostReplyMs: 60_000 };

const DOOR = `
const net = require("net"), [path, host, port] = process.argv.slice(1);
net.createServer((near) => require("stream").pipeline(near, net.connect(port, host), near, () => {}))
  .listen(path, () => console.log("open"));`;

export interface Applied extends Outcome {
  /** By node. */
  outcomes: Record<string, string>;
}

interface ApplyOptions {
  /** Another build of `berth`. */
  program?: string | undefined;
  flags?: string[];
}

export function needsSshHosts(): boolean {
  return (
    needsRoot("to make network namespaces") &&
    needs(SSHD, "apt-get install openssh-server") &&
    needs("ip", "apt-get install iproute2")
  );
}

/** A network of its own: the head, on which `berth` and its servers run and which has the bridge, and SSH hosts. */
export class Site {
  readonly sandbox = new Sandbox();
  readonly head = new Machine(this.sandbox, "head");
  readonly hosts = new Map<string, SshHost>();
  /** The head's `~/.ssh/id_ed25519`, which every host accepts. */
  readonly key = this.sandbox.path("home/.ssh/id_ed25519");
  /** For `berth`. Without a server in it, commands go to the local cluster. */
  readonly env: Record<string, string> = {};
  private readonly cleanUps: (() => unknown)[] = [];

  async start(plans: Record<string, HostPlan>): Promise<this> {
    const { sandbox, head } = this;
    for (const [name, plan] of Object.entries(plans))
      this.hosts.set(name, new SshHost(sandbox, name, `10.1.0.${this.hosts.size + 10}`, plan));
    const names = [...this.hosts.values()].map(({ name, address }) => `${address} ${name}`);
    mkdirSync(sandbox.path("home/.ssh"), { mode: 0o700 });
    makeKey(this.key);
    const authorized = head.write("authorized_keys", readFileSync(`${this.key}.pub`, "utf8"));
    await head.create(sandbox.path("home"), names);
    await head.sh(`ip link add bridge0 up type bridge
      ip address add ${GATEWAY}/24 dev bridge0
      ip address add ${SERVER_ADDRESS}/32 dev lo`);
    const add = async (host: SshHost, position: number): Promise<void> => {
      await host.prepare(names, authorized);
      await head.sh(`ip link add name veth${position} up master bridge0 type veth peer name eth0 netns ${host.pid}`);
      await host.sh(`ip address add ${host.address}/24 dev eth0 && ip link set eth0 up`);
      if (host.plan.gateway !== false) await host.sh(`ip route add default via ${GATEWAY}`);
      await host.boot();
    };
    await Promise.all([...this.hosts.values()].map(add));
    return this;
  }

  host(name: string): SshHost {
    const host = this.hosts.get(name);
    if (!host) throw new Error(`this site has no ${name}`);
    return host;
  }

  /** Runs `berth ARGS…` on the head. */
  berth(args: string[], program: string = this.sandbox.program): Promise<Outcome> {
    return this.head.launch([process.execPath, program, ...args], { env: this.env }).done;
  }

  /** The same, where it must succeed. */
  async must(...args: string[]): Promise<Outcome> {
    const outcome = await this.berth(args);
    expect(outcome.code, `berth ${args.join(" ")}: ${outcome.stdout}${outcome.stderr}`).toBe(0);
    return outcome;
  }

  /** Applies a fleet whose hosts take ops and the head's key, unless `config` says otherwise. */
  async applyFleet(config: object, fields: object = {}, { program, flags = [] }: ApplyOptions = {}): Promise<Applied> {
    const ssh_config = { user: "ops", identity_file: "~/.ssh/id_ed25519", ...config };
    const fleet = { type: "fleet", name: "lab", blocks: "shared", ssh_config, ...fields };
    const file = this.sandbox.write("lab.yml", JSON.stringify(fleet));
    const result = await this.berth(["apply", "--json", "-f", file, ...flags], program);
    const hosts: HostOutcome[] = result.stdout ? JSON.parse(result.stdout)[0].hosts : [];
    return { ...result, outcomes: Object.fromEntries(hosts.map(({ node, outcome }) => [node, outcome])) };
  }

  /** Starts a server on the head, to which `berth` then goes too, and gives its URL. */
  async addServer(listen: string, ...flags: string[]): Promise<string> {
    const dataDir = this.sandbox.path(`server-${listen}`);
    const args = ["server", "--data-dir", dataDir, "--listen", listen, ...flags];
    const { seen, child } = this.head.launch([process.execPath, this.sandbox.program, ...args]);
    const read = (file: string): string => readFileSync(join(dataDir, file), "utf8");
    const announced = await until(() => child.exitCode !== null || read("server.json"));
    if (announced === true) throw new Error(`the server ended as it started:\n${seen.stderr}`);
    const { url } = JSON.parse(announced);
    this.env.BERTH_TOKEN ??= read("admin.token").trim();
    this.env.BERTH_SERVER = this.env.BERTH_SERVER ? `${this.env.BERTH_SERVER},${url}` : url;
    return url;
  }

  /** A URL on the test's own loopback for a server on the head. A socket's file is what crosses between the two. */
  async door(server: string): Promise<string> {
    const { protocol, hostname, port } = new URL(server);
    const path = this.sandbox.path(`door-${this.cleanUps.length}`);
    const { seen } = this.head.launch([process.execPath, "-e", DOOR, path, hostname, port]);
    const near = await this.relay({ host: "127.0.0.1", port: 0 }, { path });
    await until(() => seen.stdout);
    return `${protocol}//127.0.0.1:${near?.port}`;
  }

  /** The URL by which the head reaches a database on the test's own loopback. */
  async database(url: string): Promise<string> {
    const { port, pathname } = new URL(url);
    await this.relay({ path: this.sandbox.path(`.s.PGSQL.${port}`) }, { host: "127.0.0.1", port: Number(port) });
    return `postgres://berth@localhost:${port}${pathname}?host=${this.sandbox.dir}`;
  }

  async client(server: string, token: string = this.env.BERTH_TOKEN ?? ""): Promise<Berth> {
    const client = new Berth({ server: await this.door(server), token, patience: PATIENCE });
    this.cleanUps.push(() => client.close());
    return client;
  }

  /** The end of each host's agent's log. */
  async logs(): Promise<string> {
    return this.head.sh("tail -n 15 homes/*/.berth/nodes/*/agent.log home/berth/tunnels.log 2>&1 || true");
  }

  async destroy(): Promise<void> {
    for (const cleanUp of this.cleanUps.splice(0)) await cleanUp();
    await Promise.all([...this.hosts.values()].map((host) => host.powerOff()));
    this.head.close();
    for (const host of this.hosts.values()) host.close();
    await this.sandbox.destroy();
  }

  private async relay(from: ListenOptions, to: NetConnectOpts): Promise<AddressInfo | null> {
    const server = createServer((near) => pipeline(near, connect(to), near, () => {})).listen(from);
    this.cleanUps.push(() => void server.close());
    await once(server, "listening");
    return server.address() as AddressInfo | null;
  }
}

/** One site for the enclosing suite. A test that fails shows the agents' logs. */
export function useSite(plans: Record<string, HostPlan>): () => Site {
  let site: Site;
  beforeAll(async () => {
    site = new Site();
    await site.start(plans);
  });
  afterEach(async ({ task }) => {
    if (task.result?.state === "fail") console.error(await site.logs());
  });
  afterAll(() => site?.destroy());
  return () => site;
}
