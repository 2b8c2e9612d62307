import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import type { Changes } from "../../model/records/stored-state.ts";
import type { Pacer } from "../../platform/fairness/pacer.ts";
import { pieceMs, TUNNEL_MS } from "../agents/costs.ts";
import { HttpRefusal } from "../http/errors.ts";
import { type Pace, pacedPipe } from "../http/paced-pipe.ts";
import { splice } from "../http/pump.ts";
import { type Exchange, switchToTunnel } from "../http/relay.ts";
import { type Leader, perLeader } from "../loop/leader.ts";
import type { Tunnels } from "../proxy/tunnels.ts";
import type { Grant } from "./tickets.ts";

export const TICKETS_PATH = "/v1/tickets/";

/** How long a forwarded connection has to pass on what is left in it once its attempt has ended. */
const GRACE_MS = 2_000;

/** Joins clients to the tunnels that agents dial for them. It never looks at what passes. */
export class ExecSessions {
  private readonly open = new Set<{ grant: Grant; ends: Socket[] }>();
  /** A leader tells of its commits until its epoch ends. */
  private readonly watch = perLeader((leader) => leader.watch((changes) => changes && this.committed(changes)));

  constructor(
    private readonly tunnels: Tunnels,
    private readonly pacer: Pacer,
  ) {}

  async serve(grant: Grant, leader: Leader, exchange: Exchange, revoked: AbortSignal): Promise<void> {
    const { user, ...wanted } = grant;
    const sessionId = randomUUID();
    // It may have to wait, and must not start a process after its client has left or lost its access.
    const unwanted = new AbortController();
    exchange.request.socket.once("close", () => unwanted.abort());
    revoked.addEventListener("abort", () => unwanted.abort());
    await this.pacer.spend(user, TUNNEL_MS);
    const far = await this.tunnels.call({ ...wanted, sessionId }, unwanted.signal).catch((error: Error) => {
      throw new HttpRefusal("conflict", error.message);
    });
    const cut = (): void => {
      // Merely left, a process would have its job's grace, and could call Berth through its attempt until then.
      if (grant.session.type !== "port") this.tunnels.kill(grant, sessionId);
      for (const end of [exchange.request.socket, far]) end.destroy();
    };
    if (revoked.aborted) return cut();
    if (exchange.request.socket.destroyed) return void far.destroy();
    revoked.addEventListener("abort", cut);
    const near = switchToTunnel(exchange);
    const session = { grant, ends: [near, far] };
    this.open.add(session);
    this.watch(leader);
    near.once("close", () => this.open.delete(session));
    const pace: Pace = { turn: () => this.pacer.turn(user), charge: (ms) => this.pacer.charge(user, ms), pieceMs };
    // A forwarded connection may be half closed, as by `nc -N`. The other kinds end with either side.
    splice(near, far, { halfOpen: grant.session.type === "port" }, { pipe: (from, to) => pacedPipe(from, to, pace) });
  }

  close(): void {
    for (const { ends } of this.open) for (const end of ends) end.destroy();
  }

  /** A launcher ends its own sessions, but it knows nothing of ports, and a lost node says nothing at all. */
  private committed({ attempts }: Changes): void {
    if (this.open.size === 0) return;
    const ended = new Map(attempts.filter(({ endedAtMs }) => endedAtMs !== null).map(({ id, state }) => [id, state]));
    for (const { grant, ends } of ended.size > 0 ? this.open : []) {
      const state = ended.get(grant.attempt);
      if (state === "lost" || (state && grant.session.type === "port")) {
        for (const end of ends) setTimeout(() => end.destroy(), GRACE_MS).unref();
      }
    }
  }
}
