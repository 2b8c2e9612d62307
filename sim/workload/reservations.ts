import type { ReservationTarget } from "../../src/model/reservation/record.ts";
import type { Openings, ReservationTerms } from "../../src/model/wire/requests.ts";
import { HOUR_MS } from "../engine/plan.ts";
import type { Random } from "../engine/random.ts";
import { GROUPS_OF, type World } from "../world/world.ts";

/** Often one that a replica would have to leave. */
export function someNode({ random, nodes, tables }: World): string {
  const replicas = random.chance(0.6) ? [...tables.liveAttempts.values()].filter(({ replica }) => replica) : [];
  return random.pick(replicas)?.node ?? (random.pick(nodes.keys()) as string);
}

function randomTarget(world: World): ReservationTarget {
  const { random } = world;
  const labels = random.maybe<Record<string, string>>(0.15, { zone: "a" }) ?? {};
  const kind = random.weighted({ nodes: 4, hosts: 4, part: 4, all: 0.4 });
  if (kind === "hosts") return { kind, hosts: [someNode(world)] };
  if (kind === "part")
    return { kind, labels, resources: { milliCpus: 1000 * random.int(1, 3), ...random.maybe(0.2, { gpus: 1 }) } };
  return kind === "all" ? { kind, labels } : { kind: "nodes", count: random.oneOf(1, 1, 2), labels };
}

function randomOpenings(random: Random, nowMs: number, durationMs: number): Openings {
  const firstMs = nowMs + random.oneOf(random.int(0, 600), random.int(600, 6000));
  const kind = random.weighted({ once: 5, now: 1, earliest: 1, recurring: 2, distant: 1 });
  if (kind === "now" || kind === "earliest") return kind;
  if (kind === "distant") return [firstMs + HOUR_MS + 3000];
  const periodMs = durationMs + random.oneOf(0, 700, 3000);
  return kind === "once" ? [firstMs] : [0, 1, 2].map((turn) => firstMs + turn * periodMs);
}

export function randomTerms(world: World, nowMs: number): ReservationTerms {
  const { random } = world;
  const durationMs = random.int(1000, 4000);
  return {
    openings: randomOpenings(random, nowMs, durationMs),
    durationMs,
    repeat: null,
    target: randomTarget(world),
    users: Object.keys(GROUPS_OF),
    groups: [],
    maintenance: random.chance(0.08),
    removeOnIdle: random.chance(0.15),
  };
}
