import { isUtf8 } from "node:buffer";
import type { Bundle } from "../../model/job/file-spec.ts";
import type { Destination } from "../../platform/bundles/unpack.ts";
import type { Account } from "../os/accounts.ts";
import type { InPlace } from "./messages.ts";

/** What a launcher asks of a porter, and of the agent's cache. */

/** The argument that makes the launcher's program a porter. */
export const MOVER_FLAG = "--porter";

/** The one that makes it read a result in place, for the agent. */
export const READER_FLAG = "--reader";

/** One of a task's paths, as the node sees it. */
export interface NodePath extends Destination {
  /** The launcher vouches for `directory`, so the porter may enter it before it gives up the launcher's rights. */
  vouched: boolean;
  /** Where the names lead that its task saw mounted inside it. An inner one comes before an outer. */
  mounts?: { name: string; spot: NodePath }[];
}

export function pathAt({ directory, name }: Destination): string {
  return name === "" ? directory : `${directory}/${name}`;
}

/** `path` is the task's own word for the spot. `bundle` is a file of the launcher's. */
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

/** Null where there was nothing to bring back. The porter prints one for each errand, as a JSON list. */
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
