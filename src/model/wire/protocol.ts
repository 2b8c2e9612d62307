import type { AttemptId, ConnectionId, Hash, JobId } from "../base/ids.ts";
import type { Resources } from "../base/resources.ts";
import type { Gap, Missing, ResultPart } from "../base/results.ts";
import type { Ending } from "../base/states.ts";
import type { Bundle, TaskOutputs } from "../job/file-spec.ts";
import type { SessionRequest } from "../job/session-spec.ts";
import type { Payload } from "../job/spec.ts";
import type { Parameters } from "../job/sweep.ts";
import type { Warning } from "../job/warning.ts";
import type { NodeInfo } from "../node/node.ts";
import type { StopBy } from "../records/attempt.ts";
import type { GangPlacement } from "../records/job.ts";

/**
 * What a server and an agent say to each other: one JSON message to a WebSocket frame, at `/v1/agent`.
 *
 * The server speaks first, with `welcome`. Only then does the agent ask its launcher what it has, and send all of it
 * in `hello`; the server answers with the difference. So a `hello` is newer than every order of an earlier
 * connection, and any message may be lost with its connection.
 */
export const PROTOCOL_VERSION = 2;

/** How `berth agent` exits once its node has been removed. Whatever supervises it should not start it again. */
export const EXIT_DISMISSED = 77;

export interface StartOrder {
  attempt: AttemptId;
  /** The order is void on any other connection, and for any other launcher. */
  connection: ConnectionId;
  launcher: string;
  node: string;
  /** Its owner, whose share of the node it takes. */
  user: string;
  job: JobId;
  jobName: string;
  index: number;
  position: number;
  taskCount: number;
  restartCount: number;
  /** Sent earlier on this connection. `part` picks one of its commands. */
  payload: Hash;
  part: number;
  item: string | null;
  parameters?: Parameters;
  /** Whose account a root agent uses. Null: its own. */
  unixUser: string | null;
  /** Tells its owner from earlier users of their name, if there were any. */
  namesake?: number;
  resources: Resources;
  /** The hard limit. An exclusive task books the whole node but is held only to what it asked for. */
  memoryLimitBytes: number | null;
  gpus: string[];
  /** Counted from the process's start. */
  timeLimitMs: number | null;
  stopGraceMs: number;
  stopBy: StopBy | null;
  /** Sent once, ahead of the time limit, of `stopBy`, or of a stop that says `warn`. */
  warning?: Warning;
  /** The task's rank is its index. */
  gang: GangPlacement | null;
  /** For a replica: where it listens, and so where the agent probes it and brings its traffic. */
  port: number | null;
  /** The values of the secrets that the payload refers to. Null where the server has none, or cannot read it. */
  secrets: Record<string, string | null>;
}

/** Sent once every process of the attempt is gone. Long output and files follow when the server orders them. */
export interface ExitReport {
  attempt: AttemptId;
  ending: Ending;
  exitCode: number | null;
  message: string | null;
  /** In cluster time, as all instants here are. */
  startedAtMs: number | null;
  cpuMs: number | null;
  peakMemoryBytes: number | null;
  stdout: InlineOutput | null;
  stderr: InlineOutput | null;
  outputs?: Omit<TaskOutputs, "files">;
  /** What is to be uploaded, and what is lost already. */
  missing?: Missing[];
}

/** In base64. */
export type InlineOutput = { bytes: number; inline: string };

/** News of one part that the server has ordered. Any outcome but `uploading` is the last for that order. */
export interface UploadReport extends ResultPart {
  attempt: AttemptId;
  outcome: "uploading" | "stored" | "left" | "lost";
  /** What the blob store has of it: unless it is `stored`, only some of a directory's files. */
  stored?: Bundle;
  /** What is in the way. */
  cause?: string;
  sentBytes?: number;
}

/** Comes with a stream, as JSON in this header, percent-encoded. */
export const OUTLINE_HEADER = "berth-outline";

/** How much a task has written to a stream so far, and the gap in which the order's offset lies, if it does. */
export interface StreamOutline {
  bytes: number;
  gap?: Gap;
}

type Unknown = Record<"exitCode" | "startedAtMs" | "cpuMs" | "peakMemoryBytes" | "stdout" | "stderr", null>;

/** The exit of an attempt of whose processes nothing is known. */
export function bareExit(
  attempt: AttemptId,
  ending: Ending,
  message: string | null,
): Pick<ExitReport, "attempt" | "ending" | "message"> & Unknown {
  const unknown = { exitCode: null, startedAtMs: null, cpuMs: null, peakMemoryBytes: null, stdout: null, stderr: null };
  return { attempt, ending, message, ...unknown };
}

export const CLEARED = "a reservation needed the node before it could start";

export function isCleared({ stopBy }: Pick<StartOrder, "stopBy">, nowMs: number): boolean {
  return stopBy !== null && stopBy.termAtMs <= nowMs;
}

export interface StartReport {
  attempt: AttemptId;
  startedAtMs: number;
}

/** Sent whenever a replica's probes change their verdict, and in `hello` for each that has one. */
export interface HealthReport {
  attempt: AttemptId;
  ready: boolean;
  /** What failed. */
  message: string | null;
}

export interface Report {
  started: StartReport[];
  exited: ExitReport[];
  health?: HealthReport[];
  uploads?: UploadReport[];
  /** All the users whose starts wait because their tasks hold a full share of the node. Sent when that changes. */
  heldBack?: string[];
}

/** `started` has every attempt that the launcher knows and `exited` does not. */
export interface Hello extends Report {
  protocol: number;
  name: string;
  /** Random, and kept in the agent's data directory. It is the node's credential, and holds its name. */
  secret: string;
  /** Random, and new with each launcher process. */
  launcher: string;
  info: NodeInfo;
  /** How many descriptors the agent may have open, which decides how many streams and tunnels it is asked for. */
  openFiles?: number | undefined;
}

export type AgentMessage =
  | ({ type: "hello" } & Hello)
  | ({ type: "report" } & Report)
  /** Also allowed before `hello`. `sentAt` is the agent's monotonic time, and comes back in the `pong`. */
  | { type: "ping"; sentAt: number };

export type OutputStream = "stdout" | "stderr";

export type Order =
  /** Kept until the connection ends, or until `dropPayloads`. */
  | { type: "payload"; hash: Hash; payload: Payload }
  | { type: "dropPayloads" }
  | ({ type: "start" } & StartOrder)
  /**
   * SIGTERM now, or with `warn` after its warning's lead, and SIGKILL `graceMs` after that, or at `stopBy` if that is
   * sooner. A later stop can only hasten it. Ignored for an unknown attempt.
   */
  | { type: "stop"; attempt: AttemptId; graceMs: number; warn?: true }
  /** Replaces its start's. */
  | { type: "limit"; attempt: AttemptId; timeLimitMs: number }
  | { type: "stopBy"; attempt: AttemptId; stopBy: StopBy | null }
  /** Put these parts of an ended attempt in the blob store, and keep trying for as long as the connection lasts. */
  | { type: "upload"; attempt: AttemptId; parts: ResultPart[] }
  /** A reader wants every byte of their output. For a while, have them wait rather than drop what it has not read. */
  | { type: "awaited"; attempts: AttemptId[] }
  /** Their exits are committed, and nothing more of them is wanted: the node may delete their files. */
  | { type: "forget"; attempts: AttemptId[] }
  /**
   * Dial `POST /v1/agent/streams/:token` and send that stream from `offset` on, or from the end of the gap that is
   * there, up to the next gap: what there is now, or, with `follow`, until the attempt has ended. For an unknown
   * attempt, send an empty body. With `paces`, it is for the reader that `awaited` speaks of.
   */
  | {
      type: "stream";
      token: string;
      attempt: AttemptId;
      stream: OutputStream;
      offset: number;
      follow: boolean;
      paces?: boolean;
    }
  /**
   * Connect to that attempt's port, dial `GET /v1/agent/tunnels/:token` with `Upgrade: berth-tunnel`, and after the
   * 101 join the two byte streams. If the port cannot be reached, dial all the same, with `Berth-Tunnel-Error: why`.
   * With a `session`, connect to the port that it names, or else to the launcher. With a `closure`, connect to
   * nothing, and send the error unless the replica itself ended that earlier tunnel, and lives on.
   */
  | {
      type: "tunnel";
      token: string;
      attempt: AttemptId;
      session?: SessionRequest;
      sessionId?: string;
      closure?: Closure;
    }
  /** The credential that opened that session has ended. Kill its process, whatever grace its job has. */
  | { type: "killSession"; attempt: AttemptId; sessionId: string };

/** A tunnel to a replica that has closed, and how many bytes came through it. */
export interface Closure {
  token: string;
  bytes: number;
}

export type ServerMessage =
  /** An agent stops and forgets all that it has from another incarnation before it says `hello`. */
  | { type: "welcome"; connection: ConnectionId; incarnation: string; heartbeatMs: number; nowMs: number }
  | { type: "accepted" }
  /** The connection then closes. Unless `final`, a later try may succeed. `dismissed`: its node was removed. */
  | { type: "refused"; message: string; final: boolean; dismissed?: boolean }
  | { type: "pong"; sentAt: number; nowMs: number }
  | { type: "orders"; orders: Order[] };
