import type { JoinProof } from "../../src/model/base/credentials.ts";
import type { Link, Peer } from "../../src/model/base/host.ts";
import { type Result, refuse } from "../../src/model/base/refusal.ts";
import type { BridgeMessage, ToBridge } from "../../src/model/wire/kube-protocol.ts";
import type { AgentMessage, ServerMessage } from "../../src/model/wire/protocol.ts";
import type { Reply } from "../../src/model/wire/requests.ts";
import type { Envelope, Leader, Leadership } from "../../src/server/loop/leader.ts";
import { startLeadership } from "../../src/server/loop/leadership.ts";
import { startProvisioner } from "../../src/server/provisioner/provisioner.ts";
import { Balancer } from "../../src/server/proxy/balancer.ts";
import { Machine, Program } from "../engine/machine.ts";
import { dial, type Socket } from "../engine/network.ts";
import type { World } from "../world/world.ts";

/** One of the things that a server listens for. This stands in for HTTP and WebSockets, and decides nothing. */
interface Service<Up, Down> {
  relayed: "a standby relays an agent" | "a standby relays a request";
  serve(world: World, leader: Leader, link: Link<Down>): Peer<Up>;
  turnAway(code: "unavailable" | "storage_full", message: string): Down;
}

function counting<Message extends { type: string }>(world: World, session: Peer<Message>): Peer<Message> {
  return {
    receive(message): void {
      if (message.type === "ping") world.heartbeats++;
      else world.inputs++;
      session.receive(message);
    },
    closed: () => session.closed(),
  };
}

/** For an agent that shows that join token. */
export function agentsWith(proof: JoinProof | null): Service<AgentMessage, ServerMessage> {
  return {
    relayed: "a standby relays an agent",
    turnAway: (_code, message) => ({ type: "refused", message, final: false }),
    serve: (world, leader, link) => counting(world, leader.connect(link, proof)),
  };
}

export const BRIDGES: Service<BridgeMessage, ToBridge> = {
  ...agentsWith(null),
  serve: (world, leader, link) => counting(world, leader.connectBridge(link)),
};

export const API: Service<Envelope, Result<Reply>> = {
  relayed: "a standby relays a request",
  turnAway: refuse,
  serve: (world, leader, link) => ({
    receive(envelope): void {
      world.inputs++;
      for (const check of world.checks) check.requested?.(envelope);
      void leader.request(envelope).then((result) => link.send(result));
    },
    closed(): void {},
  }),
};

/** Stands in for encryption, so that a secret that reaches a task unopened can be told from its value. */
export function seal(value: string): string {
  return `sealed ${value}`;
}

export function openSecret({ sealed }: { sealed: string }): string {
  return sealed.slice(seal("").length);
}

/** A machine that runs the production `startLeadership`, provisioner and `Balancer`, again after each crash. */
export class Server {
  readonly machine: Machine;
  program: Program;
  balancer: Balancer | undefined;
  private leadership: Leadership;
  private runs = 0;
  private readonly relays = new Set<() => void>();

  constructor(
    private readonly world: World,
    readonly name: string,
  ) {
    this.machine = new Machine(world, name);
    this.program = new Program(this.machine, true);
    this.leadership = this.lead();
  }

  /** Set while it believes that it leads. */
  get loop(): Leader | undefined {
    const role = this.leadership.current();
    return this.program.alive && role.role === "leader" ? role.leader : undefined;
  }

  crash(downMs: number, withMachine = false): void {
    if (!this.program.alive) return;
    this.program.kill(withMachine);
    if (withMachine) this.machine.boots++;
    for (const check of this.world.checks) check.serverCrashed?.();
    this.world.agenda.after(downMs, null, () => {
      this.program = new Program(this.machine, true);
      this.leadership = this.lead();
    });
  }

  /** An orderly shutdown, which hands the lease back. */
  stop(downMs: number): void {
    const { program, leadership } = this;
    program.after(0, () => void leadership.stop().then(() => this.crash(downMs)));
  }

  dial<Up, Down>(service: Service<Up, Down>, from: Program, peer: Peer<Down>, relayed = false): Socket<Up, Down> {
    return dial<Up, Down>(from, peer, this.program, (link) => {
      const role = this.leadership.current();
      if (role.role === "leader") return service.serve(this.world, role.leader, link);
      if (role.role === "standby" && !relayed) return this.relay(service, link, role.leaderUrl);
      link.send(
        role.role === "none"
          ? service.turnAway(role.code, role.reason)
          : service.turnAway("unavailable", "not leading"),
      );
      link.close();
      return { receive(): void {}, closed(): void {} };
    });
  }

  private lead(): Leadership {
    const { world, program, name } = this;
    const leadership = startLeadership({
      store: world.database.ledgerFor(program),
      clock: program,
      probation: world.plan.probation,
      log: program,
      holder: { id: `${name}.${++this.runs}`, url: name },
      settings: world.plan.settings,
      entropy: () => `${name}.${this.runs}`,
      openSecret,
    });
    startProvisioner(leadership, {
      clock: program,
      log: program,
      providerFor: (fleet) => world.cloud.providerFor(program, fleet),
    });
    this.balancer = new Balancer(leadership, program, () => {});
    this.relays.clear();
    leadership.watch(() => {
      for (const cut of [...this.relays]) cut();
    });
    return leadership;
  }

  private relay<Up, Down>(service: Service<Up, Down>, link: Link<Down>, leaderName: string): Peer<Up> {
    const cut = (): void => {
      this.relays.delete(cut);
      link.send(service.turnAway("unavailable", `no answer from ${leaderName}`));
      link.close();
      onward.close();
    };
    const back: Peer<Down> = { receive: (message) => link.send(message), closed: cut };
    const onward = this.world.server(leaderName).dial(service, this.program, back, true);
    this.relays.add(cut);
    this.world.count(service.relayed);
    return { receive: (message) => onward.send(message), closed: cut };
  }
}
