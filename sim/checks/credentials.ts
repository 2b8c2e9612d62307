import { sha256 } from "../../src/platform/hash.ts";
import type { World } from "../world/world.ts";
import type { Check } from "./check.ts";

/** A name is given only for the join token of the day, and no work goes to a credential that has been ended. */
export function credentials(world: World): Check {
  const { tables } = world;
  const holders = new Map<string, string>();
  const ended = new Set<string>();
  let joinSeed: string | undefined;
  return {
    committed({ commit, placed }): void {
      const goodSeeds = [joinSeed];
      for (const record of commit.credentials) if (record.name === "join" && "seed" in record) joinSeed = record.seed;
      // Of several rotations in one commit only the last is stored, and no machine can have been given another.
      goodSeeds.push(joinSeed);
      for (const event of commit.events) {
        const holder = event.type === "node.removed" && holders.get(event.node);
        if (!holder) continue;
        if (!event.by.startsWith("the fleet ")) ended.add(holder);
        holders.delete(event.node);
      }
      for (const { name, agent } of commit.nodes) {
        const node = world.nodes.get(name);
        if (!node || holders.get(name) === agent) continue;
        if (ended.has(agent)) world.fail("credentials", `${name} joined with the credential that its removal ended`);
        if (agent === sha256(node.secret) && !goodSeeds.includes(node.joinSeed))
          world.fail("credentials", `${name} joined with a join token that had been replaced`);
        holders.set(name, agent);
      }
      for (const { id, node } of placed) {
        if (ended.has(tables.nodes.get(node)?.agent ?? ""))
          world.fail("credentials", `attempt ${id} went to a credential of ${node} that had been ended`);
      }
    },
    told(node, message): void {
      if (message.type === "accepted" && node.joinSeed !== joinSeed) world.count("a node outlasts its join token");
      if (message.type !== "refused") return;
      if (message.message.includes("join token has been replaced")) world.count("a replaced join token is refused");
      if (message.dismissed && ended.has(sha256(node.secret))) world.count("a removed node is turned away");
    },
  };
}
