import { setTimeout as sleep } from "node:timers/promises";
import type { NodeView } from "../model/wire/views.ts";
import { Account, type AccountContext } from "./account.ts";
import type { Shell } from "./login/session.ts";
import { HostFailure } from "./protocol/failure.ts";
import type { Installation, Installed, ServerAccess } from "./protocol/installation.ts";
import { requireSudo, rootShell } from "./sudo.ts";

const DEPARTURE_TIMEOUT_MS = 60_000;
const POLL_MS = 250;

export type Wanted = Omit<Installation, keyof ServerAccess> & { sudo: boolean };

export interface SetUpContext extends AccountContext {
  /** The first that works is taken. */
  accesses: ServerAccess[];
  /** Resolves when the tunnel is up in the login's directory `base`, with a function that puts back what was before. */
  openTunnel(installation: Installation, base: string): Promise<() => void>;
  /** The node, as the cluster sees it now. */
  lookUp(): Promise<NodeView | undefined>;
}

type Result = Installed & { tunnelled: boolean };

/** Brings one host to what is wanted, doing only what is missing. */
export class SetUp {
  constructor(
    private readonly shell: Shell,
    private readonly wanted: Wanted,
    private readonly context: SetUpContext,
  ) {}

  /** Resolves once the host's agent has joined. */
  async run(): Promise<Result> {
    const { shell, wanted, context } = this;
    const login = await Account.open(shell, wanted, context);
    const { base, isRoot, hasSudoAgent } = login.found;
    if (isRoot || !(wanted.sudo || hasSudoAgent)) return this.install(login, wanted);

    const purpose = wanted.sudo ? "to run its agent as root" : "to remove the agent that runs as root";
    const sudoer = await requireSudo(shell, base, purpose);
    const root = await Account.open(rootShell(shell), wanted, context);
    const [from, to, settings] = wanted.sudo ? [login, root, { ...wanted, sudoer }] : [root, login, wanted];
    const isSwitch = from.found.hasAgent && from.found.base !== to.found.base;
    return isSwitch ? this.switchAccounts(from, to, settings) : this.install(to, settings);
  }

  private async install(account: Account, wanted: Wanted, isSwitch = false): Promise<Result> {
    const { accesses, openTunnel, progress } = this.context;
    await account.copyPrograms();
    if (wanted.seen === "absent") progress("starting the agent");
    let cutOff: HostFailure | undefined;
    for (const access of accesses) {
      const installation = { ...wanted, ...access };
      let undoTunnel: (() => void) | undefined;
      try {
        if (access.tunnelled) undoTunnel = await openTunnel(installation, wanted.sudoer?.base ?? account.found.base);
        return { ...(await account.install(installation)), tunnelled: access.tunnelled };
      } catch (error) {
        const kind = error instanceof HostFailure ? error.kind : undefined;
        if (isSwitch || kind === "other-cluster") undoTunnel?.();
        if (kind !== "server-unreachable") throw error;
        cutOff = error as HostFailure;
      }
    }
    throw cutOff;
  }

  /**
   * The new agent starts from nothing, since tasks could read and write the files of one without root. It can
   * therefore take over no task. The old agent is kept until the new one has joined.
   */
  private async switchAccounts(from: Account, to: Account, wanted: Wanted): Promise<Result> {
    // An interrupted switch leaves both agents, and the node may be the new one's already.
    const isFirstTry = !to.found.hasAgent;
    if (isFirstTry) this.requireIdle(await this.context.lookUp());
    await to.copyPrograms();
    await from.handOver("suspend");
    let result: Result;
    try {
      if (isFirstTry) this.requireIdle(await this.untilAbsent());
      const others = wanted.others === "refuse" ? "leave" : wanted.others;
      result = await this.install(to, { ...wanted, others, seen: "absent" }, true);
    } catch (error) {
      await from.handOver("resume");
      throw error;
    }
    const kept = await from.handOver("finish");
    if (kept) result.warnings.push(`starts without its last agent's volumes and unstored output, which are in ${kept}`);
    return { ...result, change: "switched" };
  }

  private requireIdle(node: NodeView | undefined): void {
    if (!node?.attempts) return;
    const advice = `run \`berth node drain ${node.name}\`, apply again when it is drained, and undrain it`;
    throw new HostFailure("set-up-failed", `has tasks, so its agent cannot change accounts; ${advice}`);
  }

  private async untilAbsent(): Promise<NodeView | undefined> {
    for (const deadlineMs = performance.now() + DEPARTURE_TIMEOUT_MS; performance.now() < deadlineMs; ) {
      const node = await this.context.lookUp();
      if (!node?.connected) return node;
      await sleep(POLL_MS);
    }
    throw new HostFailure("set-up-failed", "has stopped its agent, but the cluster still has one of its name");
  }
}
