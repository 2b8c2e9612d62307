import { Bridge } from "../../src/kube/bridge.ts";
import type { BridgeHost } from "../../src/kube/host/host.ts";
import type { Link, Peer } from "../../src/model/base/host.ts";
import type { BridgeMessage, ToBridge } from "../../src/model/wire/kube-protocol.ts";
import { Machine, Program } from "../engine/machine.ts";
import type { Socket } from "../engine/network.ts";
import { TEXT } from "../nodes/results.ts";
import { Contact } from "../servers/connection-monitor.ts";
import { BRIDGES } from "../servers/server.ts";
import { Api, JOB_NAMESPACE } from "./api.ts";
import type { Kubernetes } from "./kubernetes.ts";
import { SCHEDULER } from "./objects.ts";

/** A machine that runs the production `Bridge`, again after each crash. */
export class BridgeMachine {
  readonly machine: Machine;
  program: Program;
  socket: Socket<BridgeMessage, ToBridge> | undefined;
  contact: Contact | undefined;
  private runs = 0;

  constructor(private readonly kubernetes: Kubernetes) {
    this.machine = new Machine(kubernetes.world, "bridge");
    this.program = this.start();
  }

  /** Whether the leader has certainly taken in all that the bridge had been shown by then. */
  hasPassedOn(shownAtMs = Number.POSITIVE_INFINITY): boolean {
    return this.contact?.hasCaughtUpWith(Math.max(shownAtMs, this.machine.world.disturbedUntilMs)) ?? false;
  }

  crash(downMs: number, withMachine = false): void {
    const { world, watches } = this.kubernetes;
    if (!this.program.alive) return;
    this.program.kill(withMachine);
    watches.pods.clear();
    watches.nodes.clear();
    world.agenda.after(downMs, null, () => {
      this.program = this.start();
    });
  }

  private start(): Program {
    const { world } = this.kubernetes;
    const program = new Program(this.machine, true);
    const servers = world.servers.map(({ name }) => name);
    const settings = { id: `bridge.${++this.runs}`, servers, schedulerName: SCHEDULER, jobNamespace: JOB_NAMESPACE };
    const host: BridgeHost = {
      clock: program,
      log: program,
      api: new Api(this.kubernetes, program),
      dialServer: (url, peer) => this.dial(program, url, peer),
      readLog: ({ name }) =>
        new Promise((resolve) =>
          program.after(world.random.int(1, 20), () => {
            // One pod in ten has a long log.
            const content = TEXT.subarray(0, name.endsWith("3") ? 20_000 : 0);
            resolve(
              world.random.chance(world.hazards.kubeFails)
                ? { outcome: "later" }
                : { outcome: "read", content, isCut: false },
            );
          }),
        ),
      upload: (_url, _node, _attempt, content) =>
        new Promise((resolve, reject) =>
          world.blobStore.put(program, content, (answer) =>
            typeof answer === "string" ? reject(new Error(answer)) : resolve(answer),
          ),
        ),
      stream(): void {},
      fail: (message) => world.fail("P3", `the bridge gave up: ${message}`),
    };
    program.after(0, () => new Bridge(settings, host));
    return program;
  }

  private dial(program: Program, url: string, peer: Peer<ToBridge>): Link<BridgeMessage> {
    const { world } = this.kubernetes;
    const contact = new Contact(world.agenda);
    const socket = world.server(url).dial(BRIDGES, program, {
      receive(message): void {
        contact.received(message);
        peer.receive(message);
      },
      closed: () => peer.closed(),
    });
    this.socket = socket;
    this.contact = contact;
    return contact.tap(socket);
  }
}
