import { posix } from "node:path";
import { formatSize } from "../../model/quantities.ts";
import type { Route } from "./arguments.ts";
import { HostFailure } from "./failure.ts";
import type { Installation, Installed, Reply, Way } from "./installation.ts";
import { type Layout, layoutOf, PROGRAM } from "./layout.ts";
import { OWN_PLATFORM, type Parcel, type Parcels } from "./parcels.ts";
import { runScript } from "./session.ts";
import { OLDEST_NODE, survey } from "./survey.ts";

const INSTALL = `
reply=$("$1" "$2" install -- "$3")
say "$reply"
`;

export interface Means {
  parcels: Parcels;
  /** The first that works is taken. */
  ways: Way[];
  /** Resolves when the tunnel is up. */
  openTunnel(installation: Installation, layout: Layout): Promise<void>;
  progress(step: string): void;
}

/** Brings one host to what is wanted, doing only what is missing. */
export class SetUp {
  constructor(
    private readonly route: Route,
    private readonly wanted: Omit<Installation, keyof Way>,
    private readonly means: Means,
  ) {}

  /** Resolves once the host's agent has joined. */
  async run(): Promise<Installed & { tunnelled: boolean }> {
    const { wanted, means } = this;
    const { base, programs, platform, releases, node: found, nodeIsRootsOwn } = await survey(this.route);
    const needsNode = !found || (nodeIsRootsOwn && platform === OWN_PLATFORM);
    const node = needsNode ? await this.copyNode(programs, platform) : found;
    const release = means.parcels.release(platform);
    if (!releases.includes(release.name)) await this.copy("the agent", release, programs);
    if (wanted.seen === "absent") means.progress("starting the agent");

    const args = [node, posix.join(programs, release.name, PROGRAM), base];
    let cutOff: HostFailure | undefined;
    for (const way of means.ways) {
      const installation = { ...wanted, ...way };
      try {
        if (way.tunnelled) await means.openTunnel(installation, layoutOf(base, wanted));
        return await this.install(args, installation);
      } catch (error) {
        if (!(error instanceof HostFailure && error.kind === "server-unreachable")) throw error;
        cutOff = error;
      }
    }
    throw cutOff;
  }

  private async install(args: string[], installation: Installation): Promise<Installed & { tunnelled: boolean }> {
    const [answer = ""] = await runScript(this.route, { text: INSTALL, args }, JSON.stringify(installation));
    const reply: Reply = JSON.parse(answer);
    if ("failure" in reply) throw new HostFailure(reply.failure, reply.message);
    return { ...reply, tunnelled: installation.tunnelled };
  }

  private async copy(what: string, parcel: Parcel, programs: string): Promise<void> {
    this.means.progress(`copying ${what} (${formatSize((await parcel.archive()).length)})`);
    await parcel.send(this.route, programs);
  }

  private async copyNode(programs: string, platform: string): Promise<string> {
    const lacks = (why: string): HostFailure =>
      new HostFailure("set-up-failed", `needs Node ${OLDEST_NODE} or later on its PATH: ${why}`);
    if (platform !== OWN_PLATFORM) throw lacks(`it is ${platform}, and this machine's Node is for ${OWN_PLATFORM}`);
    await this.copy("Node", this.means.parcels.node, programs);
    const { node } = await survey(this.route);
    if (node) return node;
    throw lacks(`this machine's does not run there; try ${programs}/${this.means.parcels.node.name}/node to see why`);
  }
}
