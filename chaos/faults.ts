import { setTimeout as sleep } from "node:timers/promises";
import type { Random } from "../sim/engine/random.ts";
import type { Relay } from "../test/support/relay.ts";
import type { TestServer } from "../test/support/server.ts";
import { until } from "../test/support/until.ts";
import { LEASE_MS, NODES, type Testbed } from "./testbed.ts";

/** A fault is injected, lasts a while and is repaired. It returns its target, and throws if the cluster never reacts. */
type Fault = (testbed: Testbed, random: Random) => Promise<string>;

async function successorOf({ cluster }: Testbed, leader: TestServer): Promise<void> {
  await cluster.leader(cluster.servers.filter((server) => server !== leader));
}

/** A cut link refuses at once. A stalled one is silent, and delivers what it held when it is repaired. */
async function partition(links: Relay[], random: Random, meanwhile: () => Promise<unknown>): Promise<string> {
  const how = random.chance(0.5) ? "cut" : "stall";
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
  async "pause the leader"(testbed, random): Promise<string> {
    const leader = await testbed.cluster.leader();
    leader.pause();
    await sleep(random.int(LEASE_MS / 2, 2 * LEASE_MS));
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

  async "restart the database"({ postgres }, random): Promise<string> {
    const mode = random.chance(0.5) ? "fast" : "immediate";
    await postgres.restart(mode);
    return mode === "fast" ? "shut down" : "crashed";
  },

  async "cut the leader off from the database"(testbed, random): Promise<string> {
    const leader = await testbed.cluster.leader();
    return `${leader.name}, ${await partition([testbed.databaseLinkOf(leader)], random, () => successorOf(testbed, leader))}`;
  },

  async "cut a node off from the servers until it is lost"(testbed, random): Promise<string> {
    const node = random.pick(NODES) as string;
    const isLost = async (): Promise<boolean> => (await testbed.cluster.node(node))?.state === "lost";
    return `${node}, ${await partition(testbed.serverLinksOf(node), random, () => until(isLost, { what: `${node} to be lost` }))}`;
  },

  async "cut every node off from the servers for a moment"(testbed, random): Promise<string> {
    const links = NODES.flatMap((node) => testbed.serverLinksOf(node));
    return await partition(links, random, () => sleep(random.int(100, 1000)));
  },

  async "kill an agent"({ cluster }, random): Promise<string> {
    const agent = cluster.agent(random.pick(NODES) as string);
    await agent.restart();
    return agent.name;
  },
};
