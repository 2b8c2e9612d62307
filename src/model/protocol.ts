import type { Harvest } from "./file-spec.ts";
import type { AttemptId, ConnectionId, Hash, JobId } from "./ids.ts";
import type { Payload } from "./job-spec.ts";
import type { GangPlacement, NodeInfo, OutputRef, StopBy, Warning } from "./records.ts";
import type { Resources } from "./resources.ts";
import type { SessionRequest } from "./session-spec.ts";
import type { Parameters } from "./sweep.ts";

/**
 * What a server and an agent say to each other: one JSON message to a WebSocket frame, at `/v1/agent`.
 *
 * The server speaks first, with `welcome`. Only then does the agent ask its launcher what it has, and send all of it
 * in `hello`; the server answers with the difference. So a `hello` is newer than every order of an earlier
 * connection, and any message may be lost with its connection.
 */
export const PROTOCOL_VERSION = 1;

/** How `berth agent` exits once its fleet no longer has it. Whatever supervises it should not start it again. */
export const EXIT_DISMISSED = 77;

export interface StartOrder {
  attempt: AttemptId;
  /** The order is void on any other connection, and for any other launcher. */
  connection: ConnectionId;
  launcher: string;
  node: string;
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

/**
 * How an attempt ended, as its launcher saw it. Whatever first made the launcher signal it decides, so a task that
 * answers SIGTERM with exit code 0 is never `exited`, and one that ended before a stop reached it always is.
 */
export type Ending =
  | "exited"
  | "timeout"
  | "memory"
  /** By the server's order. */
  | "stopped"
  /** By its `stopBy`, also where that had passed before it could start. */
  | "cleared"
  /** No such program, directory or account: `message` says which. */
  | "unstartable"
  /** Its launcher or its machine died under it, or the launcher's own capacity check refused it. */
  | "lost";

/** Sent once every process of the attempt is gone and its output and files are inline or in the blob store. */
export interface ExitReport {
  attempt: AttemptId;
  ending: Ending;
  exitCode: number | null;
  message: string | null;
  /** In cluster time, as all instants here are. */
  startedAtMs: number | null;
  cpuMs: number | null;
  peakMemoryBytes: number | null;
  stdout: OutputRef | null;
  stderr: OutputRef | null;
  harvest?: Harvest;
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
}

/** `started` has every attempt that the launcher knows and `exited` does not, those still uploading output too. */
export interface Hello extends Report {
  protocol: number;
  name: string;
  /** Random, and kept in the agent's data directory. It is what holds the name. */
  secret: string;
  /** Random, and new with each launcher process. */
  launcher: string;
  info: NodeInfo;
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
  /** Their exits are committed: the node may forget them and delete their files. */
  | { type: "forget"; attempts: AttemptId[] }
  /**
   * Dial `POST /v1/agent/streams/:token` and send that stream's kept bytes from `offset` on: what there is now, or,
   * with `follow`, until the attempt has ended. For an unknown attempt, send an empty body.
   */
  | { type: "stream"; token: string; attempt: AttemptId; stream: OutputStream; offset: number; follow: boolean }
  /**
   * Connect to that attempt's port, dial `GET /v1/agent/tunnels/:token` with `Upgrade: berth-tunnel`, and after the
   * 101 join the two byte streams. If the port cannot be reached, dial all the same, with `Berth-Tunnel-Error: why`.
   * With a `session`, connect to the port that it names, or else to the launcher.
   */
  | { type: "tunnel"; token: string; attempt: AttemptId; session?: SessionRequest };

export type ServerMessage =
  /** An agent stops and forgets all that it has from another incarnation before it says `hello`. */
  | { type: "welcome"; connection: ConnectionId; incarnation: string; heartbeatMs: number; nowMs: number }
  | { type: "accepted" }
  /** The connection then closes. Unless `final`, a later try may succeed. `dismissed`: its fleet no longer has it. */
  | { type: "refused"; message: string; final: boolean; dismissed?: boolean }
  | { type: "pong"; sentAt: number; nowMs: number }
  | { type: "orders"; orders: Order[] };
