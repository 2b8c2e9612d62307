import { countBlocks } from "../../src/model/fleet/blocks.ts";
import type { Blocks } from "../../src/model/fleet/spec.ts";
import type { NodeInfo } from "../../src/model/node/node.ts";
import type { Probation } from "../../src/server/loop/cluster-time.ts";
import type { ServerSettings } from "../../src/server/loop/leadership.ts";
import { CLOCK_CHANGES } from "./calendar.ts";
import type { Random } from "./random.ts";

export const GIB = 2 ** 30;
export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

const NEW_YEAR_MS = Date.UTC(2030, 0, 1);

/** Short enough for a run to outlast it. */
export const PROBATION: Probation = { whileRunningMs: 4000, afterRestartMs: 3000 };

/** So much that nobody is ever throttled, and the checks can ask for each timer to take effect at once. */
const AMPLE_FUEL_PER_MS = 1e9;

/** How late a throttled user's timers may take effect. */
export function latenessMs({ settings }: Plan): number {
  return settings.fuelPerMs === AMPLE_FUEL_PER_MS ? 0 : 30_000;
}

/** The fleet of listed hosts, as opposed to an elastic one. */
export const HOSTS_FLEET = "lab";

export interface NodePlan {
  name: string;
  info: NodeInfo;
  /** How likely it is to give a wrong result for a verified task. */
  lies?: number;
}

export interface KubeNodePlan {
  name: string;
  milliCpus: number;
  mostPods: number;
  zone: string;
}

/** How likely each single operation is to go wrong. */
export interface FaultRates {
  storeFails: number;
  storeLags: number;
  replyLost: number;
  journalFull: number;
  providerFails: number;
  kubeFails: number;
  /** That a task writes something, which may be long. */
  taskWrites: number;
}

/** What a world is built from. */
export interface Plan {
  servers: number;
  nodes: NodePlan[];
  /** With these it has a Kubernetes cluster too, and a bridge. */
  kubeNodes?: KubeNodePlan[];
  settings: ServerSettings;
  /** Default: production's. */
  probation?: Probation;
  /** What a true wall clock shows as the run begins. */
  beginningMs: number;
  /** Each message, and each way to or from the store, takes up to this long. */
  latencyMs: number;
  /** Each clock runs fast or slow by up to this fraction, and starts up to `skewMs` wrong. */
  drift: number;
  skewMs: number;
  faultRates: FaultRates;
}

export const NO_FAULTS: FaultRates = {
  storeFails: 0,
  storeLags: 0,
  replyLost: 0,
  journalFull: 0,
  providerFails: 0,
  kubeFails: 0,
  taskWrites: 0,
};

interface Features {
  gpus?: number;
  licences?: number;
  zone?: string;
  blocks?: Blocks;
  fleet?: string;
  runtime?: boolean;
  sharedAccount?: true;
}

export function nodePlan(name: string, cpus: number, features: Features = {}): NodePlan {
  const { gpus = 0, licences = 0, zone = "a", blocks = "shared", fleet, runtime, sharedAccount } = features;
  const capacity = { milliCpus: cpus * 1000, memory: 2 * cpus * GIB, gpus, ...(licences > 0 && { licence: licences }) };
  const devices = Array.from({ length: gpus }, (_, at) => ({
    id: `${at}`,
    model: at % 2 === 0 ? "A100" : "T4",
    vendor: "nvidia",
    memoryBytes: 16 * GIB,
  }));
  return {
    name,
    info: {
      capacity,
      gpus: devices,
      labels: { zone },
      address: name,
      enforcesMemory: true,
      version: "0",
      blocks: countBlocks(blocks, capacity) ?? undefined,
      fleet,
      runtime: runtime ? "podman" : undefined,
      sharedAccount,
    },
  };
}

/** A small cluster on which nothing goes wrong by itself, and nothing takes time. */
export function faultlessPlan(nodes: NodePlan[], more: Partial<Plan> = {}, changes?: Partial<ServerSettings>): Plan {
  const usual = { leaseMs: 3000, nodeTimeoutMs: 10_000, appLingerMs: 30_000, keepMs: 1e9, maxLiveJobsPerUser: 1000 };
  const settings = { ...usual, fuelPerMs: AMPLE_FUEL_PER_MS, ...changes };
  const clocks = { beginningMs: NEW_YEAR_MS, drift: 0, skewMs: 0 };
  return { servers: 1, nodes, settings, latencyMs: 0, ...clocks, faultRates: NO_FAULTS, ...more };
}

/** Each kind of fault is absent from most runs, since one that is always there hides what only happens without it. */
export function randomPlan(random: Random): Plan {
  const rate = (most: number): number => (random.chance(0.35) ? most * random.next() : 0);
  const [blocksShare, hostsShare] = [random.oneOf(0, 0.3, 0.7), random.oneOf(0, 0, 0.4)];
  const rootlessShare = random.oneOf(0, 0, 0.5);
  const nodes = Array.from({ length: random.int(2, 6) }, (_, at) =>
    nodePlan(`n${at + 1}`, random.oneOf(2, 4, 4, 8), {
      gpus: random.oneOf(0, 0, 2, 4),
      licences: random.oneOf(0, 0, 2),
      zone: random.oneOf("a", "a", "b"),
      blocks: random.maybe(blocksShare, random.oneOf<Blocks>(1, 2, 3, "auto", "auto")),
      fleet: random.maybe(hostsShare, HOSTS_FLEET),
      runtime: random.chance(0.7),
      sharedAccount: random.maybe(rootlessShare, true as const),
    }),
  );
  const kubeNodes = Array.from({ length: random.int(2, 4) }, (_, at) => ({
    name: `k${at + 1}`,
    milliCpus: random.oneOf(2000, 4000),
    mostPods: random.oneOf(3, 110),
    zone: random.oneOf("a", "a", "b"),
  }));
  const { forwardMs, backMs } = CLOCK_CHANGES;
  return {
    servers: random.int(1, 3),
    nodes: nodes.map((node) => ({ ...node, lies: random.maybe(0.25, random.oneOf(0.3, 1)) })),
    kubeNodes: random.maybe(0.2, kubeNodes),
    beginningMs: random.oneOf(NEW_YEAR_MS, forwardMs, backMs - HOUR_MS, backMs) - random.int(1000, 6000),
    settings: {
      leaseMs: random.oneOf(1000, 3000, 3000),
      nodeTimeoutMs: random.oneOf(3000, 6000, 6000, 10_000),
      appLingerMs: random.oneOf(50, 400, 1500),
      keepMs: random.oneOf(4000, 15_000, 1e9, 1e9),
      maxLiveJobsPerUser: random.oneOf(10, 20, 30),
      openNodes: random.chance(0.5),
      fuelPerMs: random.chance(0.2) ? random.oneOf(1500, 4000) : AMPLE_FUEL_PER_MS,
    },
    probation: PROBATION,
    latencyMs: random.oneOf(0, 1, 3, 10),
    drift: random.oneOf(0, 0.0002),
    skewMs: random.oneOf(0, 0, 50, 3000),
    faultRates: {
      storeFails: rate(0.01),
      storeLags: rate(0.005),
      replyLost: rate(0.1),
      journalFull: rate(0.1),
      providerFails: random.oneOf(0, 0.1, 0.4),
      kubeFails: random.oneOf(0, 0.1, 0.3),
      taskWrites: random.oneOf(0.02, 0.05, 0.4),
    },
  };
}
