import type { AttemptId } from "../model/base/ids.ts";
import type { OpenTo } from "../model/node/access.ts";
import type { NodeInfo } from "../model/node/node.ts";
import type { AttemptRecord } from "../model/records/attempt.ts";
import type { ClusterEvent } from "../model/records/events.ts";
import { type Amounts, add, overflow, type Tally } from "./amounts.ts";
import type { Findings } from "./findings.ts";

/** A node as of the present step. Each `Seq` names the event that is in force. */
export interface AuditedNode {
  joined?: { seq: number; atMs: number; info: NodeInfo; rejoined?: true };
  lostSeq?: number;
  drainedSeq?: number;
  opened?: { seq: number; to: OpenTo };
  readonly attempts: Map<AttemptId, AttemptRecord>;
  readonly booked: Tally;
}

/** Whether a booking is the whole node, or the same number of equal blocks in each resource that is divided. */
function isWholeBlocks(booked: Amounts, capacity: Amounts, blocks: number): boolean {
  const each = (name: string): number => Math.floor((capacity[name] ?? 0) / blocks);
  const taken = (booked.milliCpus ?? 0) / each("milliCpus");
  const books = (amount: (name: string) => number): boolean =>
    ["milliCpus", "memory", "gpus"].every((name) => (booked[name] ?? 0) === amount(name));
  return books((name) => capacity[name] ?? 0) || (Number.isInteger(taken) && books((name) => taken * each(name)));
}

/** Checks each placement against its node (P1), and that a node that has gone keeps no attempts (P3). */
export class Nodes {
  private readonly byName = new Map<string, AuditedNode>();

  constructor(private readonly findings: Findings) {}

  get(name: string): AuditedNode {
    const node = this.byName.get(name) ?? { attempts: new Map(), booked: {} };
    this.byName.set(name, node);
    return node;
  }

  find(name: string): AuditedNode | undefined {
    return this.byName.get(name);
  }

  *liveAttempts(): Generator<AttemptRecord> {
    for (const node of this.byName.values()) yield* node.attempts.values();
  }

  see(event: ClusterEvent): void {
    if (!("node" in event) || "fleet" in event) return;
    const node = this.get(event.node);
    if (event.type === "node.joined") Object.assign(node, { joined: event, lostSeq: undefined });
    else if (event.type === "node.drained") node.drainedSeq = event.seq;
    else if (event.type === "node.undrained") node.drainedSeq = undefined;
    else if (event.type === "node.opened") node.opened = event;
    else {
      const lost = event.type === "node.lost";
      // Those of a lost node end in the steps that follow, at the same instant.
      const left = [...node.attempts.values()].filter(({ endedAtMs }) => !lost || endedAtMs !== event.atMs);
      if (left.length > 0) {
        const message = `attempts stayed live on ${event.node} when it was ${lost ? "lost" : "removed"}`;
        this.findings.add("P3", message, { events: [event.seq], attempts: left });
      }
      if (lost) node.lostSeq = event.seq;
      else this.byName.delete(event.node);
    }
  }

  check(attempt: AttemptRecord): void {
    const { joined, lostSeq, drainedSeq, attempts, booked } = this.get(attempt.node);
    const placed = `attempt ${attempt.id} was placed on ${attempt.node}`;
    if (!joined || lostSeq || drainedSeq) {
      const state = lostSeq ? "lost" : drainedSeq ? "drained" : "not in the cluster";
      const events = [lostSeq ?? drainedSeq];
      this.findings.add("P1", `${placed}, which was ${state}`, { events, attempts: [attempt] });
    }
    if (!joined) return;
    const object = (why: string, others: Iterable<AttemptRecord> = []): void =>
      this.findings.add("P1", `${placed} ${why}`, { events: [joined.seq], attempts: [attempt, ...others] });
    const { blocks, capacity, gpus } = joined.info;
    const over = overflow(booked, attempt.resources, capacity);
    if (over) object(`beyond its capacity: ${over}`, attempts.values());
    if (blocks && !isWholeBlocks(attempt.resources, capacity, blocks)) object("in part of a block");
    const owned = new Set(attempt.gpus.filter((id) => gpus.some((gpu) => gpu.id === id)));
    if (owned.size !== attempt.gpus.length || owned.size !== (attempt.resources.gpus ?? 0))
      object(`with the GPUs [${attempt.gpus}], not ${attempt.resources.gpus ?? 0} of the node's own`);
    if (attempt.gpus.length + attempt.ports.length > 0) this.checkSharing(attempt, attempts.values());
  }

  book(attempt: AttemptRecord): void {
    const { attempts, booked } = this.get(attempt.node);
    attempts.set(attempt.id, attempt);
    add(booked, attempt.resources);
  }

  release(attempt: AttemptRecord): void {
    const { attempts, booked } = this.get(attempt.node);
    if (attempts.delete(attempt.id)) add(booked, attempt.resources, -1);
  }

  private checkSharing(attempt: AttemptRecord, neighbours: Iterable<AttemptRecord>): void {
    for (const other of neighbours) {
      const gpu = attempt.gpus.find((id) => other.gpus.includes(id));
      const port = attempt.ports.find((number) => other.ports.includes(number));
      if (gpu === undefined && port === undefined) continue;
      const what = gpu === undefined ? `port ${port}` : `GPU ${gpu}`;
      this.findings.add("P1", `${what} of ${attempt.node} was booked twice`, { attempts: [attempt, other] });
    }
  }
}
