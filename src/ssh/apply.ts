import type { Berth } from "../client/berth.ts";
import { InputError } from "../model/base/refusal.ts";
import type { SshFleet, SshHost } from "../model/fleet/ssh-hosts.ts";
import type { NodeView } from "../model/wire/views.ts";
import { isLoopback } from "../platform/network/dial.ts";
import { parseToken } from "../platform/network/tokens.ts";
import { Bundles } from "./bundles.ts";
import { type Route, resolveRoute } from "./login/arguments.ts";
import { loginShell } from "./login/session.ts";
import { type FailureKind, HostFailure } from "./protocol/failure.ts";
import type { Change, Installation, ServerAccess } from "./protocol/installation.ts";
import { SetUp, type Wanted } from "./set-up.ts";
import type { Tunnels } from "./tunnels/tunnels.ts";

/** By default sshd starts to drop logins when ten are under way, and all of these may pass through one jump host. */
const AT_ONCE = 8;

export interface HostOutcome {
  node: string;
  outcome: Change | FailureKind;
  tunnelled: boolean;
  error: string | null;
  warnings: string[];
}

export interface ApplyContext {
  berth: Berth;
  /** As this machine reaches them. */
  servers: string[];
  tunnels: Tunnels;
  /** Hosts that belong to another cluster are taken from it. */
  takeOver: boolean;
  progress(node: string, step: string): void;
  finished(outcome: HostOutcome): void;
}

/** As this machine dials the servers; or as they say that nodes should; or through a tunnel to this machine's loopback. */
function accessesTo(servers: string[], advertised: string[]): ServerAccess[] {
  const isRemote = (server: string): boolean => !isLoopback(new URL(server).hostname);
  const others = advertised.every((server) => servers.includes(server)) ? [] : advertised;
  return [
    { servers: servers.filter(isRemote), tunnelled: false },
    { servers: others.filter(isRemote), tunnelled: false },
    { servers: servers.filter((server) => !isRemote(server)), tunnelled: true },
  ].filter((access) => access.servers.length > 0);
}

function seenAs(node: NodeView | undefined): Installation["seen"] {
  if (!node?.connected) return "absent";
  return node.attempts === 0 ? "idle" : "busy";
}

/** One `berth apply` of a fleet of hosts. */
export class FleetApplication {
  private readonly bundles = new Bundles();
  private readonly hosts: { host: SshHost; route: Route }[];

  /** Refuses what is wrong with the fleet itself, before anything has changed. */
  constructor(
    private readonly name: string,
    private readonly fleet: SshFleet,
    private readonly context: ApplyContext,
  ) {
    this.hosts = fleet.hosts.map((host) => ({ host, route: resolveRoute(host) }));
    const odd = Object.keys(fleet.env).find((variable) => !/^[A-Za-z_]\w*$/.test(variable));
    if (odd !== undefined) throw new InputError(`${JSON.stringify(odd)} cannot be the name of a host's variable`);
  }

  /** A host that fails holds up no other. `leaving` names those that the fleet no longer lists. */
  async run(): Promise<{ hosts: HostOutcome[]; leaving: string[] }> {
    const { berth, tunnels, finished } = this.context;
    const listed = this.fleet.hosts.map(({ node, hostname }) => ({ node, hostname }));
    const members = (await berth.applyFleet(this.name, { kind: "ssh", hosts: listed })).nodes;
    const nodes = new Map((await berth.nodes()).map((node) => [node.name, node]));

    const hosts: HostOutcome[] = [];
    const waiting = this.hosts.entries();
    const work = async (): Promise<void> => {
      for (const [position, { host, route }] of waiting) {
        hosts[position] = await this.setUp(host, route, seenAs(nodes.get(host.node))).catch(failed(host));
        finished(hosts[position]);
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    // A host that is leaving needs its tunnel until its agent has been dismissed.
    tunnels.retain(this.context.servers, this.name, new Set(members.map(({ name }) => name)));
    return { hosts, leaving: members.filter(({ state }) => state === "leaving").map(({ name }) => name) };
  }

  private async setUp(host: SshHost, route: Route, seen: Installation["seen"]): Promise<HostOutcome> {
    const { berth, servers, tunnels, takeOver, progress } = this.context;
    const { node, blocks, internalIp, sudo } = host;
    const { env, labels, network } = this.fleet;
    const { token, servers: advertised } = await berth.joinToken(this.name, node);
    const identity = { node, cluster: parseToken(token)?.fingerprint ?? "" };
    const settings = { token, fleet: this.name, blocks, env, labels, internalIp, network, sudo };
    const others = takeOver ? "remove" : "refuse";
    const wanted: Wanted = { ...identity, ...settings, seen, others, urls: [...servers, ...advertised] };
    const { change, warnings, tunnelled } = await new SetUp(loginShell(route), wanted, {
      bundles: this.bundles,
      accesses: accessesTo(servers, advertised),
      openTunnel: (installation, base) => tunnels.open(installation, route, base),
      lookUp: async () => (await berth.nodes()).find(({ name }) => name === node),
      progress: (step) => progress(node, step),
    }).run();
    if (!tunnelled) tunnels.close(identity);
    return { node, outcome: change, tunnelled, error: null, warnings };
  }
}

function failed({ node }: SshHost): (error: Error) => HostOutcome {
  return (error) => {
    const { kind, message } =
      error instanceof HostFailure ? error : new HostFailure("set-up-failed", `could not be set up: ${error.message}`);
    return { node, outcome: kind, tunnelled: false, error: `${node} ${message}`, warnings: [] };
  };
}
