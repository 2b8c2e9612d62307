import { Cluster, NO_PAST } from "../core/cluster.ts";
import type { Reader } from "../core/reader.ts";
import type { Start } from "../core/state/outbox.ts";
import type { AttemptId, ConnectionId } from "../model/base/ids.ts";
import { assert, type Result } from "../model/base/refusal.ts";
import type { Resources } from "../model/base/resources.ts";
import type { JobSpec } from "../model/job/spec.ts";
import type { NodeInfo } from "../model/node/node.ts";
import type { QueuesConfig } from "../model/queue/spec.ts";
import type { Snapshot } from "../model/records/stored-state.ts";
import { toSubmission } from "../model/submission/split.ts";
import type { ExitReport } from "../model/wire/protocol.ts";
import type { Reply, Request } from "../model/wire/requests.ts";

export const ADMIN = "admin";
const CONNECTION = 1 as ConnectionId;
const NO_NEWS = { started: [], exited: [] };

export const SUCCESS: Omit<ExitReport, "attempt"> = {
  ending: "exited",
  exitCode: 0,
  message: null,
  startedAtMs: null,
  cpuMs: null,
  peakMemoryBytes: null,
  stdout: null,
  stderr: null,
};

function newSnapshot(): Snapshot {
  return {
    ...NO_PAST,
    incarnation: "replay",
    counters: null,
    queues: null,
    users: [{ name: ADMIN, admin: true, groups: [], unixUser: null, tokenHash: ADMIN, allowance: null }],
    credentials: [],
    secrets: [],
    templates: [],
    fleets: [],
    nodes: [],
    submitters: [],
    apps: [],
    reservations: [],
    attempts: [],
    awaited: [],
    retained: [],
  };
}

/** An empty core at the instant 0, whose nodes need send no heartbeats and whose users may have any number of jobs. */
export function bareCluster(): Cluster {
  const limits = { nodeTimeoutMs: Infinity, appLingerMs: 0, maxLiveJobsPerUser: Infinity };
  return new Cluster(newSnapshot(), { ...limits, epoch: 1, hash: () => "", entropy: "" }, 0);
}

/** The production core with one node and a clock that the caller moves. Nothing is stored, and nothing runs. */
export class VirtualCluster {
  private readonly core = bareCluster();

  constructor(capacity: Resources, config: QueuesConfig) {
    this.administer({ type: "applyQueues", config });
    const info: NodeInfo = { capacity, gpus: [], labels: {}, address: "", enforcesMemory: false, version: "" };
    const greeting = { name: "machine", agent: "agent", launcher: "launcher", info, ...NO_NEWS };
    this.core.handle({ type: "hello", connection: CONNECTION, greeting: { ...greeting, proof: { token: "cluster" } } });
  }

  get reader(): Reader {
    return this.core;
  }

  /** When `decide` next has something to do without a new input. */
  get wakeAtMs(): number {
    return this.core.wakeAtMs;
  }

  setTime(nowMs: number): void {
    this.core.setTime(nowMs);
  }

  addUser(name: string, groups: string[] = []): void {
    const settings = { admin: false, groups, unixUser: null, allowance: null, tokenHash: name };
    this.administer({ type: "addUser", name, settings });
  }

  submit(user: string, spec: Omit<JobSpec, "command">): Result<Reply<"submit">> {
    // No node ever asks for a payload, so it needs no hash.
    const { submission } = toSubmission({ ...spec, command: ["job"] }, () => "");
    return this.core.request<"submit">(user, { type: "submit", job: submission }, NO_PAST);
  }

  finish(attempt: AttemptId): void {
    const report = { ...NO_NEWS, exited: [{ ...SUCCESS, attempt }] };
    this.core.handle({ type: "report", connection: CONNECTION, report });
  }

  /** Lets the core decide. What it starts has started at once. */
  decide(): Start[] {
    this.core.decide(NO_PAST);
    const orders = this.core.drain().deliveries.get(CONNECTION)?.orders ?? [];
    const starts = orders.filter((order) => order.type === "start");
    const started = starts.map(({ attempt }) => ({ attempt, startedAtMs: this.core.nowMs }));
    this.core.handle({ type: "report", connection: CONNECTION, report: { ...NO_NEWS, started } });
    return starts;
  }

  private administer(request: Request<"applyQueues" | "addUser">): void {
    const result = this.core.request<"applyQueues" | "addUser">(ADMIN, request, NO_PAST);
    assert(result.ok, `the core accepts ${request.type}`);
  }
}
