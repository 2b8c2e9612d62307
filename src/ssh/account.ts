import { posix } from "node:path";
import { formatSize } from "../model/base/quantities.ts";
import { type Bundle, type Bundles, OWN_PLATFORM } from "./bundles.ts";
import { gatherFacts, type HostFacts, OLDEST_NODE } from "./facts.ts";
import type { Shell } from "./login/session.ts";
import { HostFailure } from "./protocol/failure.ts";
import type { HandoverStep, Installation, Installed, Reply } from "./protocol/installation.ts";
import { type Identity, PROGRAM } from "./protocol/layout.ts";

const CALL = `
reply=$("$@")
say "$reply"
`;

export interface AccountContext {
  bundles: Bundles;
  progress(step: string): void;
}

/** An account of a host, under which a node's agent is or will be. It is given the programs when it first needs them. */
export class Account {
  private program: string[] | undefined;

  private constructor(
    readonly found: HostFacts,
    private readonly shell: Shell,
    private readonly identity: Identity,
    private readonly context: AccountContext,
  ) {}

  static async open(shell: Shell, identity: Identity, context: AccountContext): Promise<Account> {
    return new Account(await gatherFacts(shell, identity), shell, identity, context);
  }

  /** Copies whichever of Node and the release it lacks, and gives the command that runs the release. */
  async copyPrograms(): Promise<string[]> {
    if (this.program) return this.program;
    const { programs, platform, releases, node: own, nodeIsRootsOwn } = this.found;
    const node = !own || (nodeIsRootsOwn && platform === OWN_PLATFORM) ? await this.copyNode() : own;
    const release = this.context.bundles.release(platform);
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
    const [answer = ""] = await this.shell({ text: CALL, args: [...(await this.copyPrograms()), ...args] }, input);
    return answer;
  }

  private async copy(what: string, bundle: Bundle): Promise<void> {
    this.context.progress(`copying ${what} (${formatSize((await bundle.archive()).length)})`);
    await bundle.send(this.shell, this.found.programs);
  }

  private async copyNode(): Promise<string> {
    const { programs, platform } = this.found;
    const bundle = this.context.bundles.node;
    const lacks = (why: string): HostFailure =>
      new HostFailure("set-up-failed", `needs Node ${OLDEST_NODE} or later on its PATH: ${why}`);
    if (platform !== OWN_PLATFORM) throw lacks(`it is ${platform}, and this machine's Node is for ${OWN_PLATFORM}`);
    await this.copy("Node", bundle);
    const { node } = await gatherFacts(this.shell, this.identity);
    if (node) return node;
    throw lacks(`this machine's does not run there; try ${programs}/${bundle.name}/node to see why`);
  }
}
