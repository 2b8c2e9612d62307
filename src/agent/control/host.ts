import type { Cancel, Clock, Link, Log, Peer } from "../../model/base/host.ts";
import type { AttemptId } from "../../model/base/ids.ts";
import type { NodeInfo } from "../../model/node/node.ts";
import type { Probe } from "../../model/service/spec.ts";
import type { AgentMessage, Closure, Order, ServerMessage, UploadReport } from "../../model/wire/protocol.ts";
import type {
  AttemptPort,
  FromLauncher,
  InPlace,
  LocalBlob,
  LocalReplica,
  SessionHeader,
  ToLauncher,
} from "../ipc/messages.ts";

export interface AgentSettings {
  name: string;
  secret: string;
  /** Tried in turn. */
  servers: string[];
  /** How many descriptors it may have open. */
  openFiles?: number;
  /** Variables for every task whose job does not set them. */
  taskEnv?: Record<string, string>;
  /** The launcher knows whether memory can be enforced. An `address` of null is that of the connection. */
  info: Omit<NodeInfo, "enforcesMemory" | "address"> & { address: string | null };
}

export interface ServerLink extends Link<AgentMessage> {
  /** This end's IP address, once a message has been received. */
  localAddress(): string;
}

export type StreamOrder = Extract<Order, { type: "stream" }>;

/** A port, the launcher, or a question about an earlier tunnel. There is none for a replica that is gone. */
export type TunnelEnd = AttemptPort | SessionHeader | Closure | undefined;

export type ProbeTarget = AttemptPort & Pick<LocalReplica, "user">;

export type UploadSource = LocalBlob | InPlace;

/** With the outcome `uploading`, it is worth another try. `tooLarge`: a part of it might fit where the whole did not. */
export type UploadResult = Pick<UploadReport, "outcome" | "stored" | "cause"> & { tooLarge?: boolean };

export interface UploadWatcher {
  progress(sentBytes: number): void;
  /** Called once, unless the upload is cancelled. */
  done(result: UploadResult): void;
}

/** What an agent needs from its machine. No method calls back before it has returned. */
export interface AgentHost {
  clock: Clock;
  log: Log;
  /** A connection that cannot be made is one that closes. A token that is turned down is a final `refused`. */
  dialServer(url: string, peer: Peer<ServerMessage>): ServerLink;
  /** Starts a launcher first, if there is none. */
  dialLauncher(peer: Peer<FromLauncher>): Link<ToLauncher>;
  /** An upload that stalls must fail. */
  upload(url: string, attempt: AttemptId, source: UploadSource, watcher: UploadWatcher): Cancel;
  stream(url: string, order: StreamOrder): void;
  /** Tries a replica once; with no `probe`, only its port. Calls `done` once, with null for a success, unless cancelled. */
  probe(place: ProbeTarget, probe: Probe | null, timeoutMs: number, done: (failure: string | null) => void): Cancel;
  /** Carries out a `tunnel` order. */
  tunnel(url: string, token: string, end: TunnelEnd): void;
  /** The agent has stopped for good. */
  fail(message: string, dismissed: boolean): void;
}
