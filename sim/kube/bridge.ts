import { Bridge } from "../../src/kube/bridge.ts";
import type { BridgeHost } from "../../src/kube/host/host.ts";
import type { BridgeMessage, ToBridge } from "../../src/model/wire/kube-protocol.ts";
import { Machine, Process } from "../engine/machine.ts";
import type { Simulation } from "../engine/simulation.ts";
import { TEXT } from "../nodes/results.ts";
import { ServerConnection } from "../servers/connection.ts";
import { BRIDGES } from "../servers/endpoints.ts";
import type { ControlPlane } from "../servers/server.ts";
import { Api, JOB_NAMESPACE, type KubeObserver } from "./api.ts";
import type { Kubernetes } from "./kubernetes.ts";
import { SCHEDULER } from "./objects.ts";

/** A machine that runs the production `Bridge`, again after each crash. */
export class BridgeMachine {
  readonly machine: Machine;
  process: Process;
  connection: ServerConnection<BridgeMessage, ToBridge> | undefined;
  private runs = 0;

  constructor(
    private readonly world: Simulation<KubeObserver> & ControlPlane,
    private readonly kubernetes: Kubernetes,
  ) {
    this.machine = new Machine(world, "bridge");
    this.process = this.start();
  }

  /** Whether the leader has certainly taken in all that the bridge had been shown by then. */
  hasPassedOn(shownAtMs = Number.POSITIVE_INFINITY): boolean {
    return this.connection?.hasCaughtUpWith(Math.max(shownAtMs, this.world.disturbedUntilMs)) ?? false;
  }

  crash(downMs: number, withMachine = false): void {
    const { watches } = this.kubernetes;
    if (!this.process.alive) return;
    this.process.kill(withMachine);
    watches.pods.clear();
    watches.nodes.clear();
    this.world.clock.after(downMs, null, () => {
      this.process = this.start();
    });
  }

  private start(): Process {
    const { world } = this;
    const process = new Process(this.machine, true);
    const servers = world.servers.map(({ name }) => name);
    const settings = { id: `bridge.${++this.runs}`, servers, schedulerName: SCHEDULER, jobNamespace: JOB_NAMESPACE };
    const host: BridgeHost = {
      clock: process,
      log: process,
      api: new Api(world, this.kubernetes, process),
      dialServer: (url, peer) => {
        this.connection = new ServerConnection(process, world.server(url), BRIDGES, peer);
        return this.connection;
      },
      readLog: ({ name }) =>
        new Promise((resolve) =>
          process.after(world.random.int(1, 20), () => {
            // One pod in ten has a long log.
            const content = TEXT.subarray(0, name.endsWith("3") ? 20_000 : 0);
            resolve(
              world.random.chance(world.faultRates.kubeFails)
                ? { outcome: "later" }
                : { outcome: "read", content, isCut: false },
            );
          }),
        ),
      upload: (_url, _node, _attempt, content) =>
        new Promise((resolve, reject) =>
          world.blobStore.put(process, content, (answer) =>
            typeof answer === "string" ? reject(new Error(answer)) : resolve(answer),
          ),
        ),
      stream(): void {},
      fail: (message) => world.fail("P3", `the bridge gave up: ${message}`),
    };
    process.after(0, () => new Bridge(settings, host));
    return process;
  }
}
