import type { ProvidedFleet, Provider } from "../../src/server/provisioner/providers/provider.ts";
import type { Process } from "../engine/machine.ts";
import { type NodePlan, nodePlan } from "../engine/plan.ts";
import type { Simulation } from "../engine/simulation.ts";

/** What every instance has, whatever its fleet declares. */
export const INSTANCE_CPUS = 2;

type CallFault = "refused" | "unconfirmed" | "late" | "never-boots";

export interface CloudObserver {
  instanceOrdered?(instance: string): void;
  instanceCreated?(instance: string): void;
  /** Called just before the instance goes. */
  instanceDestroyed?(instance: string): void;
}

interface CloudWorld extends Simulation<CloudObserver> {
  readonly nodes: Map<string, { powerOff(): void }>;
  join(plan: NodePlan): void;
}

/** The virtual provider. What it has been asked to do it does, even if the server that asked has died since. */
export class Cloud {
  /** What really exists, and costs money. */
  readonly instances = new Set<string>();
  /** Calls that it has yet to carry out. */
  pending = 0;

  constructor(private readonly world: CloudWorld) {}

  providerFor(server: Process, fleet: ProvidedFleet): Provider {
    return {
      create: (name) => {
        const fault = this.fault("refused", "unconfirmed", "late", "never-boots");
        for (const observer of this.world.observers) observer.instanceOrdered?.(name);
        return this.call(server, fault, 600, () => this.make(fleet, name, fault !== "never-boots"));
      },
      list: () => this.call(server, this.fault("refused"), 50, () => [...this.instances]),
      destroy: (name) => this.call(server, this.fault("refused", "unconfirmed", "late"), 200, () => this.end(name)),
    };
  }

  private make({ name: fleet, spec }: ProvidedFleet, name: string, boots: boolean): void {
    const { world, instances } = this;
    instances.add(name);
    world.note("cloud", `${name} is made${boots ? "" : ", and will never boot"}`);
    for (const observer of world.observers) observer.instanceCreated?.(name);
    const plan = nodePlan(name, INSTANCE_CPUS, { fleet, blocks: spec.blocks, runtime: true });
    if (boots) world.clock.after(world.random.int(0, 500), null, () => instances.has(name) && world.join(plan));
  }

  private end(name: string): void {
    const { world } = this;
    if (!this.instances.delete(name)) return;
    world.note("cloud", `${name} is destroyed`);
    for (const observer of world.observers) observer.instanceDestroyed?.(name);
    world.nodes.get(name)?.powerOff();
    world.nodes.delete(name);
  }

  private fault(first: CallFault, ...others: CallFault[]): CallFault | undefined {
    const { random, faultRates } = this.world;
    return random.chance(faultRates.providerFails) ? random.oneOf(first, ...others) : undefined;
  }

  /** An `unconfirmed` call takes effect and fails. A `late` one fails first, and takes effect long after. */
  private call<T>(server: Process, fault: CallFault | undefined, mostMs: number, operation: () => T): Promise<T> {
    const { clock, random } = this.world;
    const takesMs = random.int(1, mostMs);
    const fails = fault !== undefined && fault !== "never-boots";
    return new Promise((resolve, reject) => {
      if (fails) clock.after(takesMs + 1, server, () => reject(new Error(`the cloud's answer: ${fault}`)));
      if (fault === "refused") return;
      this.pending++;
      clock.after(takesMs + (fault === "late" ? random.int(100, 3000) : 0), null, () => {
        this.pending--;
        const value = operation();
        if (!fails) clock.after(0, server, () => resolve(value));
      });
    });
  }
}
