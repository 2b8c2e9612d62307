import { posix } from "node:path";
import { formatSize } from "../model/quantities.ts";
import { OWN_PLATFORM, type Parcel, type Parcels } from "./bundles.ts";
import type { Shell } from "./login/session.ts";
import { HostFailure } from "./protocol/failure.ts";
import type { HandoverStep, Installation, Installed, Reply } from "./protocol/installation.ts";
import { type Identity, PROGRAM } from "./protocol/layout.ts";
import { OLDEST_NODE, type Survey, survey } from "./survey.ts";

const CALL = `
reply=$("$@")
say "$reply"
`;

export interface Supplies {
  parcels: Parcels;
  progress(step: string): void;
}

/** An account of a host, under which a node's agent is or will be. It is given the programs when it first needs them. */
export class Account {
  private program: string[] | undefined;

  private constructor(
    readonly found: Survey,
    private readonly shell: Shell,
    private readonly identity: Identity,
    private readonly supplies: Supplies,
  ) {}

  static async open(shell: Shell, identity: Identity, supplies: Supplies): Promise<Account> {
    return new Account(await survey(shell, identity), shell, identity, supplies);
  }

  /** Copies whichever of Node and the release it lacks, and gives the command that runs the release. */
  async supply(): Promise<string[]> {
    if (this.program) return this.program;
    const { programs, platform, releases, node: own, nodeIsRootsOwn } = this.found;
    const node = !own || (nodeIsRootsOwn && platform === OWN_PLATFORM) ? await this.copyNode() : own;
    const release = this.supplies.parcels.release(platform);
    if (!releases.includes(release.name)) await this.copy("the agent", release);
    this.program = [node, posix.join(programs, release.name, PROGRAM)];
    return this.program;
  }

  async install(installation: Installation): Promise<Installed> {
    const reply: Reply = JSON.parse(await this.call(["install", "--", this.found.base], JSON.stringify(installation)));
    if ("failure" in reply) throw new HostFailure(reply.failure, reply.message);
    return reply;
  }

  handOver(step: HandoverStep): Promise<string> {
    return this.call(["hand-over", "--", step, this.found.base, this.identity.node, this.identity.cluster]);
  }

  private async call(args: string[], input?: string): Promise<string> {
    const [answer = ""] = await this.shell({ text: CALL, args: [...(await this.supply()), ...args] }, input);
    return answer;
  }

  private async copy(what: string, parcel: Parcel): Promise<void> {
    this.supplies.progress(`copying ${what} (${formatSize((await parcel.archive()).length)})`);
    await parcel.send(this.shell, this.found.programs);
  }

  private async copyNode(): Promise<string> {
    const { programs, platform } = this.found;
    const parcel = this.supplies.parcels.node;
    const lacks = (why: string): HostFailure =>
      new HostFailure("set-up-failed", `needs Node ${OLDEST_NODE} or later on its PATH: ${why}`);
    if (platform !== OWN_PLATFORM) throw lacks(`it is ${platform}, and this machine's Node is for ${OWN_PLATFORM}`);
    await this.copy("Node", parcel);
    const { node } = await survey(this.shell, this.identity);
    if (node) return node;
    throw lacks(`this machine's does not run there; try ${programs}/${parcel.name}/node to see why`);
  }
}
