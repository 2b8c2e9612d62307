import { allChecks } from "../checks/all.ts";
import { type Property, Violation } from "../engine/violation.ts";
import type { World } from "../world/world.ts";
import { finish } from "./final-checks.ts";

export interface Failure {
  property: Property;
  message: string;
  timeline: string[];
}

/** Runs a script under all the checks, then the final checks, and says what went wrong, if anything did. */
export async function runScript(world: World, script: () => Promise<unknown>): Promise<Failure | null> {
  world.observers.push(...allChecks(world));
  try {
    await script();
    await finish(world);
    return null;
  } catch (error) {
    const { property, message } =
      error instanceof Violation ? error : new Violation("bug", `${(error as Error).stack}`);
    return { property, message, timeline: world.timeline.excerpt(message) };
  }
}
