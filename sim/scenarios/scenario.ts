import type { JobId } from "../../src/model/base/ids.ts";
import type { JobRecord } from "../../src/model/records/job.ts";
import type { Reply, RequestType } from "../../src/model/wire/requests.ts";
import type { Plan } from "../engine/plan.ts";
import { Random } from "../engine/random.ts";
import { Violation } from "../engine/violation.ts";
import { type Failure, runScript } from "../run/script.ts";
import type { Call } from "../servers/client.ts";
import { hostsOf, listHosts } from "../workload/fleets.ts";
import { ADMIN, World } from "../world/world.ts";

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

/** Reserves a whole node for three seconds, whatever runs there. */
export async function reserveHost(world: World, host: string, afterMs: number): Promise<void> {
  const openings = [world.server("s1").process.wallMs() + afterMs];
  const use = { users: ["ann"], groups: [], maintenance: false, removeOnIdle: false };
  const terms = { openings, durationMs: 3000, repeat: null, target: { kind: "hosts" as const, hosts: [host] }, ...use };
  await replyTo(world, world.client(ADMIN).send({ type: "reserve", name: "r1", terms, preempt: true, replace: false }));
}

export interface Scenario {
  /** It fails unless each of these occurs, either as what its script returns or as a situation. */
  outcomes: string[];
  run(): Promise<Failure | null>;
}

/** Runs a script once for each variant, in a fresh world whose nodes have joined. */
export function sweep<Variant>(
  variants: Variant[],
  planFor: (variant: Variant) => Plan,
  outcomes: string[],
  script: (world: World, variant: Variant) => Promise<unknown>,
): Scenario {
  async function run(): Promise<Failure | null> {
    const missing = new Set<unknown>(outcomes);
    for (const [seed, variant] of variants.entries()) {
      const world = new World(planFor(variant), new Random(seed));
      const failure = await runScript(world, async () => {
        if (hostsOf(world).length > 0) listHosts(world, hostsOf(world));
        const size = world.nodes.size + (world.kubernetes?.nodes.size ?? 0);
        await world.until("the nodes have joined", () => world.tables.nodes.size === size);
        missing.delete(await script(world, variant));
      });
      if (failure) return { ...failure, message: `${failure.message} (with ${JSON.stringify(variant)})` };
      for (const situation in world.counts) missing.delete(situation);
    }
    return missing.size > 0 ? { property: "scenario", message: `never reached: ${[...missing]}`, timeline: [] } : null;
  }
  return { outcomes, run };
}
