import { Cluster } from "../../src/core/cluster.ts";
import type { Reader } from "../../src/core/reader.ts";
import { sha256 } from "../../src/platform/hash.ts";
import type { Check, World } from "../world/world.ts";
import { type Amounts, liveWhere, total } from "./accounting.ts";
import { isWithin } from "./queues.ts";

/** What a leader and a server that has just loaded must agree on. Connections and foreign pods are not stored. */
function viewsOf(world: World, reader: Reader): string[] {
  const inUse = (used: Amounts): unknown =>
    Object.entries(used)
      .filter(([, amount]) => amount !== 0)
      .sort();
  return [
    ...reader.nodes().map(({ name, state, used, attempts, reservations }) => {
      const stored = state === "disconnected" || state === "recovering" ? "ready" : state;
      return [name, stored, world.isKubeNode(name) || inUse(used), attempts, reservations.toSorted()];
    }),
    ...reader.queues().map((queue) => ({ ...queue, used: inUse(queue.used) })),
    ...reader.reservations().toSorted((a, b) => a.id - b.id),
    reader.retained(),
    reader.nodes().map(({ name }) => reader.joinSubject(name)),
    ...reader.users(),
    ...reader.users().map(({ name }) => reader.secrets(name)),
    ...reader.fleetRecords().toSorted((a, b) => a.id - b.id),
    ...reader.routes().toSorted((a, b) => a.job - b.job),
  ].map((view) => JSON.stringify(view));
}

function reload({ tables, plan }: World): Cluster | undefined {
  // The first load after a restore is meant to differ.
  if (tables.counters?.incarnation !== tables.incarnation) return undefined;
  return new Cluster(
    tables.snapshot(),
    { ...plan.settings, epoch: 0, hash: sha256, entropy: "" },
    tables.counters.nowMs,
  );
}

function checkUse(world: World, reader: Reader): void {
  const { tables } = world;
  const compare = (name: string, shown: Amounts, { milliCpus = 0, ...committed }: Amounts): void => {
    const expected: Amounts = { cpus: milliCpus / 1000, ...committed };
    const wrong = Object.keys({ ...shown, ...expected }).find((key) => (shown[key] ?? 0) !== (expected[key] ?? 0));
    if (wrong)
      world.fail("reload", `${name} loads with ${shown[wrong]} ${wrong} in use; its attempts hold ${expected[wrong]}`);
  };
  for (const { name, used } of reader.nodes())
    compare(name, used, total(liveWhere(tables, ({ node }) => node === name)));
  for (const { name, used } of reader.queues())
    compare(
      name,
      used,
      total(liveWhere(tables, ({ queue, reservation }) => reservation === null && isWithin(queue, name))),
    );
}

/** Asks the leader what it has in memory, and why each job waits, and compares that with a load of the store. */
export function compareWithLeader(world: World, compared: () => void = () => {}): void {
  const { leader, database, tables } = world;
  const { epoch } = database;
  const look = (reader: Reader): string[] => {
    const [unexplained] = reader.why([...tables.liveJobs.keys()]).filter(({ reason }) => reason === "");
    if (unexplained) world.fail("P3", `job ${unexplained.job} waits for no reason`);
    return viewsOf(world, reader);
  };
  leader?.process.after(0, async () => {
    const remembered = await leader.loop?.read(look);
    // The answer comes straight after the commit of all that it shows, so only a later leader can have written since.
    const loaded = remembered?.ok && database.epoch === epoch && reload(world);
    if (!loaded) return;
    const stored = viewsOf(world, loaded);
    const at = [...stored, ""].findIndex((line, place) => line !== (remembered.value[place] ?? ""));
    if (at >= 0) world.fail("reload", `the leader has ${remembered.value[at]}, and the store loads as ${stored[at]}`);
    checkUse(world, loaded);
    world.count("the store is compared with the leader");
    compared();
  });
}

/** At each crash, the store loads, and shows as used just what the committed attempts hold. */
export function reloads(world: World): Check {
  return {
    serverCrashed(): void {
      const loaded = reload(world);
      if (loaded) checkUse(world, loaded);
    },
  };
}
