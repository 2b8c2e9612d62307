import type { JoinProof } from "../../src/model/base/credentials.ts";
import type { NodeRecord } from "../../src/model/node/node.ts";
import { sha256 } from "../../src/platform/hash.ts";
import type { Check, World } from "../world/world.ts";

/**
 * A free name is given only for the join token of the day, and a taken one only for an unused token of its own. No work
 * goes to a credential that has been ended, and a removed node's name stays closed to the token that it had.
 */
export function credentials(world: World): Check {
  const { tables } = world;
  const agents = new Map<string, string>();
  const ended = new Set<string>();
  /** The tokens that have been shown together with each credential. */
  const shown = new Map<string, JoinProof[]>();
  const usedSubjects = new Set<string>();
  /** The names that have been removed since the last rotation. */
  const removed = new Set<string>();
  let joinSeed: string | undefined;

  function checkJoin({ name, agent, rejoined }: NodeRecord, goodSeeds: (string | undefined)[]): void {
    const proofs = shown.get(agent) ?? [];
    const subjects = proofs.flatMap((proof) => (proof.token === "node" ? proof.subject : []));
    const hasOwnToken = subjects.some((subject) => !usedSubjects.has(subject));
    if (ended.has(agent)) world.fail("credentials", `${name} joined with the credential that its removal ended`);
    if (agents.has(name)) {
      if (!hasOwnToken) world.fail("credentials", `${name} was taken over without an unused token of its own`);
      world.count("a node's own token gives its name to a new credential");
    } else if (!hasOwnToken) {
      if (!proofs.some((proof) => proof.token === "cluster" && goodSeeds.includes(proof.seed)))
        world.fail("credentials", `${name} joined with a join token that had been replaced`);
      if (removed.has(name) && !rejoined) world.fail("credentials", `${name} came back, and needs no opening`);
      if (rejoined) world.count("a removed node's name is taken, and closed");
    }
    for (const subject of subjects) usedSubjects.add(subject);
    agents.set(name, agent);
  }

  return {
    agentConnecting(node, proof): void {
      const agent = sha256(node.secret);
      shown.set(agent, [...(shown.get(agent) ?? []), proof]);
    },
    committed({ commit, placed, ended: endedAttempts }): void {
      const goodSeeds = [joinSeed];
      for (const record of commit.credentials) if (record.name === "join" && "seed" in record) joinSeed = record.seed;
      // Of several rotations in one commit only the last is stored, and no machine can have been given another.
      goodSeeds.push(joinSeed);
      for (const event of commit.events) {
        if (event.type === "token.rotated") removed.clear();
        const agent = event.type === "node.removed" && agents.get(event.node);
        if (!agent) continue;
        agents.delete(event.node);
        if (event.by.startsWith("the fleet ")) continue;
        ended.add(agent);
        removed.add(event.node);
        if (endedAttempts.some(({ node }) => node === event.node)) world.count("a node is removed with work on it");
      }
      for (const record of commit.nodes)
        if (world.nodes.has(record.name) && agents.get(record.name) !== record.agent) checkJoin(record, goodSeeds);
      for (const { id, node } of placed) {
        if (ended.has(tables.nodes.get(node)?.agent ?? ""))
          world.fail("credentials", `attempt ${id} went to a credential of ${node} that had been ended`);
      }
      for (const { id, node } of commit.removedNodes.length > 0 ? tables.liveAttempts.values() : [])
        if (!tables.nodes.has(node)) world.fail("credentials", `attempt ${id} outlives the removal of ${node}`);
    },
    agentReceived(node, message): void {
      if (message.type === "accepted" && node.joinSeed !== joinSeed) world.count("a node outlasts its join token");
      if (message.type !== "refused") return;
      if (message.message.includes("join token has been replaced")) world.count("a replaced join token is refused");
      if (message.dismissed && ended.has(sha256(node.secret))) world.count("a removed node is turned away");
    },
  };
}
