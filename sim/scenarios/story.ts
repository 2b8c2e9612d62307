import type { JobId } from "../../src/model/ids.ts";
import type { JobRecord } from "../../src/model/records.ts";
import type { Reply, RequestType } from "../../src/model/requests.ts";
import type { Plan } from "../plan.ts";
import { Random } from "../random.ts";
import { type Failure, play } from "../run.ts";
import { hostsOf, listHosts } from "../workload/fleets.ts";
import type { Call } from "../world/client.ts";
import { Violation, World } from "../world/world.ts";

export function expect(condition: unknown, what: string): asserts condition {
  if (!condition) throw new Violation("scenario", `expected: ${what}`);
}

export async function replyTo<Type extends RequestType>(world: World, call: Call<Type>): Promise<Reply<Type>> {
  await world.until("a client has its answer", () => call.outcome !== undefined);
  expect(call.outcome?.ok, `${call.envelope.key} is accepted`);
  return call.outcome.value;
}

/** Waits for a submission to be accepted, and returns a way to see its job as it is stored at any time. */
export async function accepted(world: World, call: Call<"submit">): Promise<() => JobRecord> {
  const { job } = await replyTo(world, call);
  return () => world.tables.jobs.get(job.id as JobId) as JobRecord;
}

/** Plays a story once for each variant, in a fresh world whose nodes have joined. Each outcome must occur. */
export async function sweep<Variant>(
  variants: Variant[],
  planFor: (variant: Variant) => Plan,
  outcomes: string[],
  story: (world: World, variant: Variant) => Promise<string>,
): Promise<Failure | null> {
  const missing = new Set(outcomes);
  for (const [seed, variant] of variants.entries()) {
    const world = new World(planFor(variant), new Random(seed));
    const failure = await play(world, async () => {
      if (hostsOf(world).length > 0) listHosts(world, hostsOf(world));
      await world.until("the nodes have joined", () => world.tables.nodes.size === world.nodes.size);
      missing.delete(await story(world, variant));
    });
    if (failure) return { ...failure, message: `${failure.message} (with ${JSON.stringify(variant)})` };
  }
  return missing.size === 0 ? null : { claim: "scenario", message: `it never came to: ${[...missing]}`, timeline: [] };
}
