import { compareWithLeader } from "../checks/reload.ts";
import { DAY_MS, HOUR_MS, PROBATION } from "../engine/plan.ts";
import type { Node } from "../nodes/node.ts";
import type { Server } from "../servers/server.ts";
import type { World } from "../world/world.ts";

/** The victims that a fault may use, and how long it lasts. */
interface Target {
  world: World;
  server: Server;
  node: Node;
  forMs: number;
  untilMs: number;
}

const NODE_FAULTS = {
  "loses its connection": ({ node: { connection } }) => {
    connection?.socket.cut(true);
    connection?.socket.far?.cut(true);
  },
  "has its connection left half open": ({ world, node: { connection } }) => {
    const nodeNotices = world.random.chance(0.5);
    connection?.socket.cut(nodeNotices);
    connection?.socket.far?.cut(!nodeNotices && world.random.chance(0.5));
  },
  "has its connection stall one way": ({ world, node: { connection }, untilMs }) => {
    const end = world.random.chance(0.5) ? connection?.socket : connection?.socket.far;
    if (end) end.stalledUntilMs = untilMs;
  },
  "is cut off": ({ node, untilMs }) => node.machine.isolate(untilMs),
  "is cut off until it is lost": ({ world, node, untilMs }) => {
    const backAtMs = untilMs + world.plan.settings.nodeTimeoutMs;
    node.machine.isolate(backAtMs);
    world.nodesDisturbedUntilMs = Math.max(world.nodesDisturbedUntilMs, backAtMs);
  },
  "has its agent crash": ({ node, forMs }) => node.crashAgent(forMs),
  "has its agent paused": ({ node, untilMs }) => node.agent?.pause(untilMs),
  "has its launcher crash": ({ node }) => node.launcher?.process.kill(),
  "has its launcher paused": ({ node, untilMs }) => node.launcher?.process.pause(untilMs),
  "has its disk fill": ({ node, untilMs }) => {
    node.disk.fullUntilMs = untilMs;
  },
  crashes: ({ node, forMs }) => node.crash(forMs),
  freezes: ({ node, forMs }) => node.machine.freeze(forMs, false),
  sleeps: ({ node, forMs }) => node.machine.freeze(forMs, true),
} satisfies Record<string, (injectFault: Target) => void>;

const SERVER_FAULTS = {
  "is killed": ({ server, forMs }) => server.crash(forMs),
  "loses power": ({ server, forMs }) => server.crash(forMs, true),
  "is shut down": ({ server, forMs }) => server.stop(forMs),
  "is paused": ({ server, forMs }) => server.machine.freeze(forMs, false),
  "is put to sleep": ({ server, forMs }) => server.machine.freeze(forMs, true),
  "is cut off from everything": ({ server, untilMs }) => server.machine.isolate(untilMs),
  "has its clock set forward": ({ server, forMs }) => {
    server.machine.skewMs += forMs;
  },
  "has its clock set back": ({ server, forMs }) => {
    server.machine.skewMs -= forMs;
  },
  "has its clock far ahead for a moment": ({ world: { random }, server, forMs }) => {
    // No two are the same size, or a server that is paused in between could take them for one that has lasted.
    const byMs = random.oneOf(HOUR_MS, 40 * DAY_MS) + random.int(0, DAY_MS);
    server.machine.jumpBriefly(byMs, Math.min(forMs, 0.9 * PROBATION.afterRestartMs));
  },
  "and the others have their clocks set an hour forward": ({ world }) => {
    world.jumpForGood(HOUR_MS);
    world.disturb(PROBATION.whileRunningMs, "the jump is on probation");
  },
  "and the others lose the store": ({ world, untilMs }) => {
    world.database.awayUntilMs = untilMs;
  },
  "and the others find the disk full": ({ world, untilMs }) => {
    world.database.fullUntilMs = untilMs;
  },
  "and the others stop for a restore": ({ world, forMs }) => {
    if (!world.random.chance(0.3)) return;
    for (const server of world.servers) server.crash(forMs);
    world.database.restore();
  },
} satisfies Record<string, (injectFault: Target) => void>;

/** Nothing but uploads may suffer from these, so they excuse nothing else. */
const BLOB_FAULTS = {
  "refuses everything": ({ world, untilMs }) => {
    world.blobStore.failingUntilMs = untilMs;
  },
  "is slow": ({ world, untilMs }) => {
    world.blobStore.slowUntilMs = untilMs;
  },
} satisfies Record<string, (injectFault: Target) => void>;

type Fault = keyof typeof NODE_FAULTS | keyof typeof SERVER_FAULTS | keyof typeof BLOB_FAULTS;

function injectFault(world: World, fault: Fault): void {
  const { random, clock, plan } = world;
  const { leaseMs, nodeTimeoutMs } = plan.settings;
  // Some last just about as long as a lease or a node's timeout, where the races are.
  const forMs = random.oneOf(
    random.int(1, 300),
    random.int(300, 3000),
    leaseMs + random.int(-300, 300),
    nodeTimeoutMs + random.int(-1000, 1500),
  );
  const server = (random.chance(0.7) && world.leader) || (random.pick(world.servers) as Server);
  // A node that runs a replica, or that a provider made, has the most to lose.
  const nodes = [...world.nodes.values()];
  const exposed = nodes.filter(
    ({ name, tasks }) => world.cloud.instances.has(name) || [...tasks].some(({ order }) => order.port),
  );
  const target = {
    world,
    server,
    node: ((random.chance(0.6) && random.pick(exposed)) || random.pick(nodes)) as Node,
    forMs,
    untilMs: clock.nowMs + forMs,
  };
  if (fault in NODE_FAULTS) {
    world.note("fault", `${target.node.name} ${fault} (${forMs} ms)`);
    world.nodesDisturbedUntilMs = Math.max(world.nodesDisturbedUntilMs, target.untilMs);
    NODE_FAULTS[fault as keyof typeof NODE_FAULTS](target);
  } else if (fault in BLOB_FAULTS) {
    world.note("fault", `the blob store ${fault} (${forMs} ms)`);
    BLOB_FAULTS[fault as keyof typeof BLOB_FAULTS](target);
  } else {
    world.disturb(forMs, `${server.name} ${fault} (${forMs} ms)`);
    SERVER_FAULTS[fault as keyof typeof SERVER_FAULTS](target);
  }
}

/** Injects a few kinds of fault, chosen by the seed, until `faultsEndAtMs`. */
export function injectFaults(world: World): void {
  const { random } = world;
  const share = random.oneOf(0.15, 0.3, 0.7);
  const faults = Object.keys({ ...NODE_FAULTS, ...SERVER_FAULTS, ...BLOB_FAULTS }).filter(() =>
    random.chance(share),
  ) as Fault[];
  const meanGapMs = world.gapScale * random.oneOf(700, 1500, 4000);
  const interruptsOrders = random.oneOf(0, 0.2);
  const later = (delayMs: number, fault: Fault): void => world.later(delayMs, () => injectFault(world, fault));
  let armed: Fault | undefined;
  world.every(meanGapMs, () => {
    const fault = random.pick(faults);
    if (fault && random.chance(0.5)) injectFault(world, fault);
    else armed = fault;
  });
  // Half of them wait for a commit, and happen while its replies and orders are on their way.
  world.observers.push({
    committed({ placed, commit }): void {
      const orders = commit.events.some((event) => event.type === "fleet.member" && event.to === "joining");
      if (orders && random.chance(interruptsOrders)) later(random.oneOf(0, random.int(1, 500)), "is killed");
      const fault = armed;
      if (!fault || placed.length === 0) return;
      armed = undefined;
      later(world.latencyMs(), fault);
    },
  });
  for (let probe = 0; probe < 3; probe++) world.later(random.gap(5000), () => compareWithLeader(world));
}
