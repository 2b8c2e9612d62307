import type { Outcome } from "../../src/client/transport/failover.ts";
import type { JoinProof } from "../../src/model/base/credentials.ts";
import type { AttemptId, JobId } from "../../src/model/base/ids.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { JobRecord } from "../../src/model/records/job.ts";
import type { StepRecord } from "../../src/model/records/workflow.ts";
import type { ServerMessage } from "../../src/model/wire/protocol.ts";
import type { Reply } from "../../src/model/wire/requests.ts";
import type { Envelope } from "../../src/server/loop/leader.ts";
import type { Commit } from "../../src/store/store.ts";
import type { Program } from "../engine/machine.ts";
import type { Pod } from "../kube/kubernetes.ts";
import type { Node } from "../nodes/node.ts";
import type { Task } from "../nodes/task.ts";
import type { Tables } from "../store/tables.ts";

/** What a run can show to be false: a promise, or one of the other things that are checked. */
export type Claim =
  | `P${1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10 | 12}`
  | "applications"
  | "preemption"
  | "limits"
  | "pods"
  | "services"
  | "fleets"
  | "secrets"
  | "credentials"
  | "workflows"
  | "schedules"
  | "verification"
  | "time"
  | "reload"
  | "audit"
  | "scenario"
  | "bug";

/** One commit that took effect. The core schedules last, so its placements came after everything else in it. */
export interface Decision {
  server: Program;
  epoch: number;
  commit: Commit;
  /** In cluster time. */
  nowMs: number;
  /** In the order in which they were placed. */
  placed: AttemptRecord[];
  /** Those whose capacity it returned. Some of them end later, once their results are stored. */
  released: AttemptRecord[];
  ended: AttemptRecord[];
  /** The jobs that it changed, as they were. */
  before: Map<JobId, JobRecord | undefined>;
  /** The same for `commit.steps`, place for place. */
  stepsBefore: (StepRecord | undefined)[];
}

/** A check sees what the world sees, as it happens, and keeps its own books. It never looks inside the core. */
export interface Check {
  /** The tables already show it. */
  committed?(decision: Decision): void;
  /** An attempt's processes really began. */
  started?(task: Task): void;
  /** They are all gone. */
  vanished?(task: Task): void;
  /** A launcher is about to delete what it has of an attempt. */
  discarded?(attempt: AttemptId): void;
  /** A signal is about to reach a program that is still running. */
  signalled?(task: Task, signal: string): void;
  /** The bridge put a pod on a node, by binding or making it. */
  bound?(pod: Pod): void;
  /** A request to make a pod of this name arrives, whose sender will not learn what came of it. */
  doubted?(name: string): void;
  /** A server sent a request to a replica (1), or that request ended (-1). */
  visited?(server: Program, attempt: AttemptId, change: 1 | -1): void;
  /** An agent opens a connection, with its node's present secret and this token. */
  dialled?(node: Node, proof: JoinProof): void;
  /** A message reached a node's agent. */
  told?(node: Node, message: ServerMessage): void;
  /** A request reached a leader. */
  requested?(envelope: Envelope): void;
  /** A client gave its caller this outcome. */
  answered?(envelope: Envelope, outcome: Outcome<Reply>): void;
  leased?(server: Program, epoch: number): void;
  /** A leader has what ended before this instant deleted. */
  pruned?(beforeMs: number): void;
  serverCrashed?(): void;
  /** A provider was asked for an instance; it came to exist; it is about to cease to. */
  ordered?(instance: string): void;
  made?(instance: string): void;
  destroyed?(instance: string): void;
  /** Asked once all work has ended, until it has no answer: what has yet to come right. */
  outstanding?(): string | undefined;
}

export function decisionOf(tables: Tables, server: Program, epoch: number, commit: Commit): Decision {
  const before = new Map<JobId, JobRecord | undefined>();
  for (const { id } of commit.jobs) before.set(id, tables.jobs.get(id));
  const placed = commit.attempts.filter(({ id }) => !tables.attempts.has(id)).sort((a, b) => a.id - b.id);
  const ended = commit.attempts.filter(({ endedAtMs }) => endedAtMs !== null);
  const released = commit.attempts.filter(
    (attempt) => (attempt.released || attempt.endedAtMs !== null) && !tables.uploadingAttempts.has(attempt.id),
  );
  const stepsBefore = commit.steps.map(({ job, number }) => tables.steps.get(job)?.[number]);
  return { server, epoch, commit, nowMs: commit.counters.nowMs, placed, released, ended, before, stepsBefore };
}
