import type { Link, Peer } from "../../src/model/base/host.ts";
import type { Leader, Leadership } from "../../src/server/loop/leader.ts";
import { startLeadership } from "../../src/server/loop/leadership.ts";
import { startProvisioner } from "../../src/server/provisioner/provisioner.ts";
import { Balancer } from "../../src/server/proxy/balancer.ts";
import { Machine, Process } from "../engine/machine.ts";
import { dial, type Socket } from "../engine/network.ts";
import type { Simulation } from "../engine/simulation.ts";
import type { BlobStore } from "../store/blobs.ts";
import type { Database } from "../store/database.ts";
import type { Cloud } from "./cloud.ts";
import type { Endpoint, EndpointObserver } from "./endpoints.ts";

export interface ServerObserver extends EndpointObserver {
  serverCrashed?(): void;
}

/** The servers and what stands behind them: all that an agent or the bridge connects to. */
export interface ControlPlane {
  readonly database: Database;
  readonly blobStore: BlobStore;
  readonly cloud: Cloud;
  readonly servers: Server[];
  readonly leader: Server | undefined;
  server(name: string): Server;
}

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
  process: Process;
  balancer: Balancer | undefined;
  private leadership: Leadership;
  private runs = 0;
  private readonly relays = new Set<() => void>();

  constructor(
    private readonly world: Simulation<ServerObserver> & ControlPlane,
    readonly name: string,
  ) {
    this.machine = new Machine(world, name);
    this.process = new Process(this.machine, true);
    this.leadership = this.lead();
  }

  /** Set while it believes that it leads. */
  get loop(): Leader | undefined {
    const role = this.leadership.current();
    return this.process.alive && role.role === "leader" ? role.leader : undefined;
  }

  crash(downMs: number, withMachine = false): void {
    if (!this.process.alive) return;
    this.process.kill(withMachine);
    if (withMachine) this.machine.boots++;
    for (const observer of this.world.observers) observer.serverCrashed?.();
    this.world.clock.after(downMs, null, () => {
      this.process = new Process(this.machine, true);
      this.leadership = this.lead();
    });
  }

  /** An orderly shutdown, which hands the lease back. */
  stop(downMs: number): void {
    const { process, leadership } = this;
    process.after(0, () => void leadership.stop().then(() => this.crash(downMs)));
  }

  dial<Up, Down>(endpoint: Endpoint<Up, Down>, from: Process, peer: Peer<Down>, relayed = false): Socket<Up, Down> {
    return dial<Up, Down>(from, peer, this.process, (link) => {
      const role = this.leadership.current();
      if (role.role === "leader") return endpoint.serve(this.world, role.leader, link);
      if (role.role === "standby" && !relayed) return this.relay(endpoint, link, role.leaderUrl);
      link.send(
        role.role === "none"
          ? endpoint.refusal(role.code, role.reason)
          : endpoint.refusal("unavailable", "not leading"),
      );
      link.close();
      return { receive(): void {}, closed(): void {} };
    });
  }

  private lead(): Leadership {
    const { world, process, name } = this;
    const leadership = startLeadership({
      store: world.database.storeFor(process),
      clock: process,
      probation: world.plan.probation,
      log: process,
      holder: { id: `${name}.${++this.runs}`, url: name },
      settings: world.plan.settings,
      entropy: () => `${name}.${this.runs}`,
      openSecret,
    });
    startProvisioner(leadership, {
      clock: process,
      log: process,
      providerFor: (fleet) => world.cloud.providerFor(process, fleet),
    });
    this.balancer = new Balancer(leadership, process, () => {});
    this.relays.clear();
    leadership.watch(() => {
      for (const cut of [...this.relays]) cut();
    });
    return leadership;
  }

  private relay<Up, Down>(endpoint: Endpoint<Up, Down>, link: Link<Down>, leaderName: string): Peer<Up> {
    const cut = (): void => {
      this.relays.delete(cut);
      link.send(endpoint.refusal("unavailable", `no answer from ${leaderName}`));
      link.close();
      onward.close();
    };
    const back: Peer<Down> = { receive: (message) => link.send(message), closed: cut };
    const onward = this.world.server(leaderName).dial(endpoint, this.process, back, true);
    this.relays.add(cut);
    this.world.count(endpoint.relayed);
    return { receive: (message) => onward.send(message), closed: cut };
  }
}
