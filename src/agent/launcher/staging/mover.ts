import { createReadStream, ftruncateSync, openSync, readFileSync, statSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { LIMITS } from "../../../model/base/limits.ts";
import { formatSize } from "../../../model/base/quantities.ts";
import { openToRead, type Tree } from "../../../platform/bundles/scan.ts";
import { writeSnapshot } from "../../../platform/bundles/snapshot.ts";
import { type Destination, placeText, unpack } from "../../../platform/bundles/unpack.ts";
import { describeError } from "../../../platform/errors.ts";
import { asValue, type FileOperation, type MoverRequest, type OperationResult } from "../../ipc/file-messages.ts";
import { freeBytesAt } from "../output/disk.ts";
import { scanWithFingerprint } from "./fingerprint.ts";
import { become, enter, enterTree, exists } from "./privileges.ts";

/** A short-lived process that moves one attempt's files, with its account's rights. */

const TOO_MANY_VALUES = `a task's values may have ${formatSize(LIMITS.valueBytesPerAttempt)} together; pass it as a file`;

async function readValue(path: string): Promise<string> {
  if (!statSync(path).isFile()) throw new Error("a value must be a file");
  const bytes = await buffer(createReadStream("", { fd: openToRead(path), end: LIMITS.valueBytes }));
  if (bytes.length <= LIMITS.valueBytes) return asValue(bytes);
  throw new Error(`it is longer than the ${formatSize(LIMITS.valueBytes)} that a value may have; pass it as a file`);
}

/** What is not copied stays where it is, so a copy that fails loses nothing. */
async function copy(tree: Tree, fd: number, mostBytes: number): Promise<OperationResult> {
  const listing = await scanWithFingerprint(tree);
  const { bytes, modifiedMs, touchedMs, fingerprint, unreadable } = listing;
  const seen = { bytes, changedMs: Math.max(modifiedMs, touchedMs), fingerprint, copied: false };
  if (unreadable.length > 0 || bytes > mostBytes) return seen;
  try {
    return { ...seen, bytes: writeSnapshot(listing, fd), copied: true };
  } catch {
    ftruncateSync(fd);
    return seen;
  }
}

/** An operation, with what was opened for it with the launcher's rights. */
interface Prepared {
  operation: FileOperation;
  place: Destination;
  tree: Tree;
  fd: number;
}

async function perform({ operation, place, tree, fd }: Prepared, spareBytes: number): Promise<OperationResult> {
  if (operation.kind === "unpack") {
    const { readableByAll } = operation;
    await unpack(createReadStream("", { fd, highWaterMark: 1024 * 1024 }), place, { readableByAll });
    return null;
  }
  if (operation.kind === "write") {
    await placeText(place, operation.text, operation.mode);
    return null;
  }
  if (!exists(tree.path)) return null;
  return operation.kind === "read"
    ? { text: await readValue(tree.path) }
    : copy(tree, fd, Math.min(operation.copyBytes, spareBytes));
}

export async function runMover(file: string): Promise<void> {
  const { account, errands: operations }: MoverRequest = JSON.parse(readFileSync(file, "utf8"));
  const prepared = operations.map((operation): Prepared => {
    const fd = "bundle" in operation ? openSync(operation.bundle, operation.kind === "pack" ? "w" : "r", 0o600) : -1;
    return { operation, place: enter(operation.spot, account), tree: enterTree(operation.spot, account), fd };
  });
  // Copies leave half of the free disk space for other tasks' output.
  let spareBytes = freeBytesAt(file) / 2;
  become(account);
  process.umask(0o022);
  const done: OperationResult[] = [];
  let valueBytes = 0;
  for (const each of prepared) {
    const outcome = await perform(each, spareBytes).catch((error) => ({ problem: describeError(error) }));
    if (outcome && "copied" in outcome && outcome.copied) spareBytes -= outcome.bytes;
    // Values travel with the exit, so they count as they are written there.
    const isValue = outcome !== null && "text" in outcome;
    if (isValue) valueBytes += Buffer.byteLength(JSON.stringify(outcome.text));
    done.push(isValue && valueBytes > LIMITS.valueBytesPerAttempt ? { problem: TOO_MANY_VALUES } : outcome);
  }
  process.stdout.write(JSON.stringify(done));
}
