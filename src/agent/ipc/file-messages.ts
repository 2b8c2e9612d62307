import { isUtf8 } from "node:buffer";
import type { Bundle } from "../../model/job/file-spec.ts";
import type { Destination } from "../../platform/bundles/unpack.ts";
import type { Account } from "../os/accounts.ts";
import type { InPlace } from "./messages.ts";

/**
 * What a launcher asks of a mover and of the agent's cache, and what the agent asks of a reader.
 *
 * A launcher outlives an upgrade and then starts the new program as its mover, so the mover's flag and the names of the
 * fields here are fixed.
 */

/** The argument that makes the launcher's program a mover. */
export const MOVER_FLAG = "--porter";

/** The argument that makes it a reader, which reads a result in place for the agent. */
export const READER_FLAG = "--reader";

/** One of a task's paths, as the node sees it. */
export interface NodePath extends Destination {
  /** `directory` is the launcher's own, so the mover may enter it before it gives up the launcher's rights. */
  vouched: boolean;
  /** The mounts that its task saw inside it, by relative name. An inner one comes before an outer. */
  mounts?: { name: string; spot: NodePath }[];
}

export function pathAt({ directory, name }: Destination): string {
  return name === "" ? directory : `${directory}/${name}`;
}

/** `path` is where the task sees the file, and `spot` where the node does. `bundle` is a file of the launcher's. */
export type FileOperation = { path: string; spot: NodePath } & (
  | { kind: "unpack"; bundle: string; readableByAll: boolean }
  | { kind: "write"; text: string; mode: number }
  /** It is copied into `bundle` if that can be done whole, and it is no larger than `copyBytes`. */
  | { kind: "pack"; bundle: string; copyBytes: number }
  | { kind: "read" }
);

export interface MoverRequest {
  account: Account | null;
  errands: FileOperation[];
}

/** Null where there was nothing to stage out. The mover prints one for each operation, as a JSON list. */
export type OperationResult =
  | { bytes: number; changedMs: number; fingerprint?: string; copied: boolean }
  | { text: string }
  | { problem: string }
  | null;

export interface InPlaceRequest {
  source: InPlace;
  wanted: "measure" | "bytes";
}

/** What there is to upload. With none of these, there was nothing. */
export interface Measured {
  bundle?: Bundle;
  /** Why the bundle lacks something, or why there is none. */
  lacking?: string;
  /** The same, where trying again cannot help. */
  lost?: string;
  tooLarge?: true;
}

/** Asks the agent to put a link to that blob at `to`. It answers once it has, or knows that it never can. */
export interface BlobRequest {
  attempt: number;
  user?: string;
  blob: string;
  to: string;
}

export interface BlobReply {
  problem: string | null;
}

/** Text as a workflow's value. */
export function asValue(bytes: Buffer): string {
  if (!isUtf8(bytes)) throw new Error("it is not UTF-8, which a value must be; pass it as a file");
  return bytes.toString().replace(/\n$/, "");
}
