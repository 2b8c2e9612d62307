import type { AttemptId, ConnectionId } from "../../model/ids.ts";
import type { ExitReport, Order, StartReport } from "../../model/protocol.ts";
import type { NodeInfo } from "../../model/records.ts";
import type { Resources } from "../../model/resources.ts";
import type { Probe } from "../../model/service-spec.ts";
import type { SessionRequest } from "../../model/session-spec.ts";

/** What an agent and its launcher say to each other, over one ordered connection. */

/** Part of a stream: the first `bytes` of a file, or a note that stands for what was dropped. */
export type Piece = { file: string; bytes: number } | { note: string };

/** Output that is too long to travel with the exit report. The agent uploads it. */
export interface LongOutput {
  bytes: number;
  pieces: Piece[];
}

export type KeptOutput = { bytes: number; inline: string } | LongOutput;

export interface Outputs {
  stdout: KeptOutput | null;
  stderr: KeptOutput | null;
}

export interface Packed {
  /** The bundles of its downloads, by name. The agent uploads them. */
  packed?: Record<string, LongOutput>;
}

/** An exit report whose long output and files are still on the node. */
export type LocalExit = Omit<ExitReport, keyof Outputs> & Outputs & Packed;

/** What the launcher keeps of a replica, so that any agent can probe it. */
export interface LocalReplica {
  port: number;
  probes: Probe[];
  wasReady: boolean;
}

export type LocalStart = StartReport & { replica?: LocalReplica };

export interface LocalReport {
  started: LocalStart[];
  exited: LocalExit[];
}

/** The first line of a connection that an agent makes to its launcher for a client, whose frames follow. */
export interface Visit {
  attempt: AttemptId;
  session: Exclude<SessionRequest, { type: "port" }>;
}

export type LauncherOrder = Exclude<Order, { type: "stream" | "tunnel" }>;

/** Opens the work of one server connection. The answer is a `snapshot` with the same `serial`. */
export interface Sync {
  serial: number;
  connection: ConnectionId;
  incarnation: string;
  node: string;
  capacity: Resources;
  gpus: string[];
  runtime: NodeInfo["runtime"];
}

export type ToLauncher =
  /** Cluster time is at most the machine's monotonic time plus `offsetMs`. Sent before the first `sync`. */
  | { type: "clock"; offsetMs: number }
  | ({ type: "sync" } & Sync)
  | { type: "orders"; orders: LauncherOrder[] }
  | { type: "replicaReady"; attempt: AttemptId }
  /** Exit if nothing is running, and otherwise answer `busy`. */
  | { type: "retire" }
  /** Kill every task and exit. */
  | { type: "shutdown" };

export type FromLauncher =
  /** The first message, sent once all that an earlier launcher left is gone. */
  | { type: "ready"; launcher: string; enforcesMemory: boolean }
  | { type: "busy" }
  | ({ type: "snapshot"; serial: number } & LocalReport)
  | ({ type: "report" } & LocalReport);

export type JournalRecord =
  | { type: "incarnation"; incarnation: string }
  | ({ type: "start" } & StartReport)
  | { type: "exit"; exit: LocalExit }
  | { type: "forget"; attempts: AttemptId[] };
