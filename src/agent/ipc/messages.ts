import type { AttemptId, ConnectionId } from "../../model/base/ids.ts";
import type { Resources } from "../../model/base/resources.ts";
import type { Missing } from "../../model/base/results.ts";
import type { SessionRequest } from "../../model/job/session-spec.ts";
import type { NodeInfo } from "../../model/node/node.ts";
import type { Probe } from "../../model/service/spec.ts";
import type { ExitReport, InlineOutput, Order, StartReport } from "../../model/wire/protocol.ts";
import type { Account } from "../os/accounts.ts";
import type { NodePath } from "./file-messages.ts";

/** What an agent and its launcher say to each other, over one ordered connection. */

/** The first `bytes` of a file. */
export type Piece = { file: string; bytes: number };

/** Output that is too long to travel with the exit report, or a bundle. The agent uploads it. */
export interface LocalBlob {
  bytes: number;
  pieces: Piece[];
}

export type KeptOutput = InlineOutput | LocalBlob;

export interface CapturedStreams {
  stdout: KeptOutput | null;
  stderr: KeptOutput | null;
  /** What the launcher knows to be dropped, lost or left. The agent adds what is to be uploaded. */
  missing?: Missing[];
}

/** A download, where its task left it. */
export interface InPlace {
  spot: NodePath;
  account: Account | null;
  /** The size of its bundle. Unknown if nobody has looked at it yet. */
  bytes?: number;
  /** A change to it after this time, by the node's own clock, was not its task's. Unknown if its launcher died first. */
  settledMs?: number;
  /** Its fingerprint when its task ended: see `launcher/staging/fingerprint.ts`. */
  fingerprint?: string;
  /** It lies outside the attempt's scratch directories, where others may write. */
  shared?: boolean;
  /** Why what can be read at `spot` is not the whole. */
  partlyLost?: string;
  /** Larger files are left out. */
  largestFileBytes?: number;
}

/** An attempt's downloads, by name. One may be in both. */
export interface StagedOutFiles {
  packed?: Record<string, LocalBlob>;
  inPlace?: Record<string, InPlace>;
  /** The attempt's scratch directories, if they stay for the sake of what is in place. */
  directories?: string[];
}

/** An exit report, with what is on the node in place of its long output and files, and its owner if that is known. */
export interface LocalExit
  extends Omit<ExitReport, keyof CapturedStreams | "outputs">,
    CapturedStreams,
    StagedOutFiles {
  user?: string;
  /** The report's `outputs`. Journals have them under this name, and outlive an upgrade. */
  harvest?: ExitReport["outputs"];
}

/** Where the downloads of a running attempt will be. */
export type ExpectedFiles = StagedOutFiles & Pick<CapturedStreams, "missing">;

/** A start, with what the next launcher needs should this one die while the attempt runs. */
export interface JournalledStart extends StartReport {
  files?: ExpectedFiles;
  /** Set if its program has ended and its files have not yet been staged out. */
  exit?: LocalExit;
}

/** What the launcher keeps of a replica, so that any agent can probe it. */
export interface LocalReplica {
  port: number;
  user?: string;
  probes: Probe[];
  wasReady: boolean;
}

export type LocalStart = StartReport & { replica?: LocalReplica };

export interface LocalReport {
  started: LocalStart[];
  exited: LocalExit[];
}

/** The first line of a connection that an agent makes to its launcher for a client, whose frames follow. */
export interface SessionHeader {
  attempt: AttemptId;
  session: Exclude<SessionRequest, { type: "port" }>;
  /** The id by which the server may have its process killed. */
  sessionId?: string | undefined;
}

/** A port at which an attempt's own processes are to listen. */
export interface AttemptPort {
  attempt: AttemptId;
  port: number;
}

/** The launcher's answer on a connection whose first line is an `AttemptPort`. */
export interface OwnListeners {
  /** The inodes of the sockets that the attempt has listening on that port. */
  inodes: number[];
  /** It has processes at whose sockets the launcher may not look. */
  hasHidden: boolean;
}

/** The first line of a connection on which the agent asks for a task's output, or for its outline. */
export type OutputRequest = Omit<Extract<Order, { type: "stream" }>, "type" | "token">;

/** The first line of a connection on which the launcher hands a task's API call to the agent. */
export interface CallHeader {
  attempt: AttemptId;
}

export type LauncherOrder = Exclude<Order, { type: "stream" | "tunnel" | "upload" }>;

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
  /** The users whose starts wait for their share, as in a report to the server. After a snapshot there are none. */
  | { type: "heldBack"; users: string[] }
  /** If there are many exits, a snapshot lists some of them as `started`, and reports of those follow. */
  | ({ type: "snapshot"; serial: number } & LocalReport)
  | ({ type: "report" } & LocalReport);

export type JournalRecord =
  | { type: "incarnation"; incarnation: string }
  | ({ type: "start" } & JournalledStart)
  | { type: "exit"; exit: LocalExit }
  | { type: "forget"; attempts: AttemptId[] };
