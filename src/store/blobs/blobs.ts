import type { Readable } from "node:stream";
import type { Hash } from "../../model/base/ids.ts";
import { InputError } from "../../model/base/refusal.ts";
import { StoreError } from "../store.ts";

/** The bytes that were put do not have the hash that they were put under. */
export class BlobMismatch extends InputError {}

/** The stored bytes are no longer those that were put. Trying again does not help; putting the blob again does. */
export class BlobDamaged extends StoreError {
  constructor(
    readonly hash: Hash,
    place: string,
    evidence: string,
  ) {
    super("unusable", `the blob ${place} is damaged: ${evidence}`);
  }
}

/** It would not fit even if the store were empty. */
export class BlobTooLarge extends StoreError {
  constructor(message: string) {
    super("full", message);
  }
}

export type ByteSource = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

export interface ListedBlob {
  hash: Hash;
  bytes: number;
  /** Since it was last put. */
  ageMs: number;
}

export interface Mark {
  name: string;
  /** Its path or URL. */
  place: string;
  /** Since it was last renewed. */
  ageMs: number;
}

/** Bytes stored by their SHA-256. A failure of the storage is a `StoreError`; a malformed hash is an `InputError`. */
export interface Blobs {
  /**
   * Durable when it answers, with the blob's size. Bytes that do not match `hash` are refused with a `BlobMismatch`,
   * and nothing is kept; nor is anything if `source` fails, whose error is passed on. `bytes` is the size to expect: a blob that
   * would not fit is then refused before `source` is read. Putting a blob again replaces a damaged copy.
   */
  put(hash: Hash, source: ByteSource, bytes?: number): Promise<number>;
  /**
   * Undefined if there is no such blob. The caller reads the stream to its end or destroys it. Whatever the `start`, the
   * whole blob is read and checked, and the stream of a damaged one fails with `BlobDamaged` before its last 4 MiB.
   */
  read(hash: Hash, start?: number): Promise<Readable | undefined>;
  /** Undefined if there is no such blob. */
  stat(hash: Hash): Promise<ListedBlob | undefined>;
  /** All blobs, a bounded batch at a time. */
  list(): AsyncIterable<ListedBlob[]>;
  /** A blob that is not there is no error. */
  remove(hash: Hash): Promise<void>;
  /** Fails if the store does not answer, or is known to lack the space for a blob of that size. It writes nothing. */
  check(bytes: number): Promise<void>;
  /** How many more bytes it can take. Infinite if that is not known. */
  spareBytes(): Promise<number>;
  /** Removes what puts left behind that were cut off by a crash, and have not moved for that long. */
  removeTempFiles(idleMs: number): Promise<void>;
  /** Leaves, or renews, a mark that says who keeps blobs here, and lists all such marks. */
  mark(name: string): Promise<Mark[]>;
}
