import type { ProvidedFleet, Provider } from "../../src/server/provisioner/providers/provider.ts";
import type { Program } from "../engine/machine.ts";
import { nodePlan } from "../engine/plan.ts";
import type { World } from "../world/world.ts";

/** What every instance has, whatever its fleet declares. */
export const INSTANCE_CPUS = 2;

type Mishap = "refused" | "unconfirmed" | "late" | "dud";

/** The virtual provider. What it has been asked to do it does, even if the server that asked has died since. */
export class Cloud {
  /** What really exists, and costs money. */
  readonly instances = new Set<string>();
  /** Calls that it has yet to carry out. */
  pending = 0;

  constructor(private readonly world: World) {}

  providerFor(server: Program, fleet: ProvidedFleet): Provider {
    return {
      create: (name) => {
        const mishap = this.mishap("refused", "unconfirmed", "late", "dud");
        for (const check of this.world.checks) check.ordered?.(name);
        return this.call(server, mishap, 600, () => this.make(fleet, name, mishap !== "dud"));
      },
      list: () => this.call(server, this.mishap("refused"), 50, () => [...this.instances]),
      destroy: (name) => this.call(server, this.mishap("refused", "unconfirmed", "late"), 200, () => this.end(name)),
    };
  }

  private make({ name: fleet, spec }: ProvidedFleet, name: string, boots: boolean): void {
    const { world, instances } = this;
    instances.add(name);
    world.note("cloud", `${name} is made${boots ? "" : ", and will never boot"}`);
    for (const check of world.checks) check.made?.(name);
    const plan = nodePlan(name, INSTANCE_CPUS, { fleet, blocks: spec.blocks, runtime: true });
    if (boots) world.agenda.after(world.random.int(0, 500), null, () => instances.has(name) && world.join(plan));
  }

  private end(name: string): void {
    const { world } = this;
    if (!this.instances.delete(name)) return;
    world.note("cloud", `${name} is destroyed`);
    for (const check of world.checks) check.destroyed?.(name);
    world.nodes.get(name)?.powerOff();
    world.nodes.delete(name);
  }

  private mishap(first: Mishap, ...others: Mishap[]): Mishap | undefined {
    const { random, hazards } = this.world;
    return random.chance(hazards.providerFails) ? random.oneOf(first, ...others) : undefined;
  }

  /** An `unconfirmed` call takes effect and fails. A `late` one fails first, and takes effect long after. */
  private call<T>(server: Program, mishap: Mishap | undefined, mostMs: number, operation: () => T): Promise<T> {
    const { agenda, random } = this.world;
    const takesMs = random.int(1, mostMs);
    const fails = mishap !== undefined && mishap !== "dud";
    return new Promise((resolve, reject) => {
      if (fails) agenda.after(takesMs + 1, server, () => reject(new Error(`the cloud's answer: ${mishap}`)));
      if (mishap === "refused") return;
      this.pending++;
      agenda.after(takesMs + (mishap === "late" ? random.int(100, 3000) : 0), null, () => {
        this.pending--;
        const value = operation();
        if (!fails) agenda.after(0, server, () => resolve(value));
      });
    });
  }
}
