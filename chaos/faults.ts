import { setTimeout as sleep } from "node:timers/promises";
import type { Relay } from "../test/support/relay.ts";
import type { TestServer } from "../test/support/server.ts";
import { until } from "../test/support/until.ts";
import type { Dice } from "./dice.ts";
import { LEASE_MS, NODES, type Testbed } from "./testbed.ts";

/** A fault strikes, lasts a while and is mended. It returns what it struck, and throws if the cluster never reacts. */
type Fault = (testbed: Testbed, dice: Dice) => Promise<string>;

async function successorOf({ cluster }: Testbed, leader: TestServer): Promise<void> {
  await cluster.leader(cluster.servers.filter((server) => server !== leader));
}

/** A cut link refuses at once. A stalled one is silent, and delivers what it held when it is mended. */
async function partition(links: Relay[], dice: Dice, meanwhile: () => Promise<unknown>): Promise<string> {
  const how = dice.pick(["cut", "stall"] as const);
  for (const link of links) link[how]();
  await meanwhile();
  for (const link of links) link.mend();
  return how;
}

export const FAULTS: Record<string, Fault> = {
  async "kill the leader"(testbed): Promise<string> {
    const leader = await testbed.cluster.leader();
    await leader.restart();
    return leader.name;
  },

  /** For about a lease, so that it may or may not have been replaced when it wakes. */
  async "pause the leader"(testbed, dice): Promise<string> {
    const leader = await testbed.cluster.leader();
    leader.pause();
    await sleep(dice.between(LEASE_MS / 2, 2 * LEASE_MS));
    leader.resume();
    return leader.name;
  },

  /** The commit then goes on, and nobody hears how it ended. */
  async "kill the leader in mid-commit"(testbed): Promise<string> {
    const leader = await testbed.duringCommit((server) => server.kill());
    await leader.start();
    return leader.name;
  },

  /** The commit is held until another server leads, so that it runs under an epoch that is over. */
  async "pause the leader in mid-commit"(testbed): Promise<string> {
    const leader = await testbed.duringCommit(async (server) => {
      server.pause();
      await successorOf(testbed, server);
    });
    leader.resume();
    return leader.name;
  },

  async "restart the database"({ postgres }, dice): Promise<string> {
    const mode = dice.pick(["fast", "immediate"] as const);
    await postgres.restart(mode);
    return mode === "fast" ? "shut down" : "crashed";
  },

  async "part the leader from the database"(testbed, dice): Promise<string> {
    const leader = await testbed.cluster.leader();
    return `${leader.name}, ${await partition([testbed.databaseLinkOf(leader)], dice, () => successorOf(testbed, leader))}`;
  },

  async "part a node from the servers until it is lost"(testbed, dice): Promise<string> {
    const node = dice.pick(NODES);
    const isLost = async (): Promise<boolean> => (await testbed.cluster.node(node))?.state === "lost";
    return `${node}, ${await partition(testbed.serverLinksOf(node), dice, () => until(isLost, { what: `${node} to be lost` }))}`;
  },

  async "part every node from the servers for a moment"(testbed, dice): Promise<string> {
    const links = NODES.flatMap((node) => testbed.serverLinksOf(node));
    return await partition(links, dice, () => sleep(dice.between(100, 1000)));
  },

  async "kill an agent"({ cluster }, dice): Promise<string> {
    const agent = cluster.agent(dice.pick(NODES));
    await agent.restart();
    return agent.name;
  },
};
