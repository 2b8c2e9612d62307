import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { LIMITS } from "../../../model/base/limits.ts";
import { formatSize } from "../../../model/base/quantities.ts";
import { measure } from "../../../platform/bundles/digest.ts";
import { pack } from "../../../platform/bundles/pack.ts";
import type { Listing, Tree } from "../../../platform/bundles/scan.ts";
import { describeError, errorCode } from "../../../platform/errors.ts";
import type { InPlaceRequest, Measured } from "../../ipc/file-messages.ts";
import type { InPlace } from "../../ipc/messages.ts";
import { isUnchanged, scanWithFingerprint, untouchedPart } from "./fingerprint.ts";
import { become, enterTree, exists } from "./privileges.ts";

/** A short-lived process that reads a result where its task left it, so that no copy need be made on the node. */

const CHANGED = "it was changed after its task had ended";

/** What the bundle will lack, in words, if anything. */
function describeUnreadable({ unreadable: [first, ...others] }: Listing): string | undefined {
  const more = others.length > 0 ? `, and ${others.length} more` : "";
  return first && `${JSON.stringify(first.name)} cannot be read (${first.cause})${more}`;
}

async function listingOf(tree: Tree, source: InPlace): Promise<{ listing?: Listing; changed: boolean }> {
  const listing = await scanWithFingerprint(tree, source);
  if (isUnchanged(listing, source)) return { listing, changed: false };
  return { listing: await untouchedPart(tree, source), changed: true };
}

async function measureAt(tree: Tree, source: InPlace): Promise<Measured> {
  if (!exists(tree.path)) return source.bytes === undefined ? {} : { lost: "it is no longer on the node" };
  const { listing, changed } = await listingOf(tree, source);
  // A scratch directory is deleted once its result is given up, and its owner may still want what is in it.
  const incomplete = (cause: string): Measured => (source.shared ? { lost: cause } : { lacking: cause });
  if (!listing) return incomplete(CHANGED);
  const smallOnly = source.largestFileBytes !== undefined;
  if (smallOnly && (listing.entries[0]?.type === "File" || listing.entries.length === 1)) return {};
  if (listing.bytes > LIMITS.bundleBytes)
    return { lacking: `it is larger than the limit of ${formatSize(LIMITS.bundleBytes)}`, tooLarge: true };
  const bundle = await measure(pack(listing));
  if (changed) return { bundle, ...incomplete(`${CHANGED}, so only its untouched files are stored`) };
  const lacking = describeUnreadable(listing);
  return lacking ? { bundle, lacking } : { bundle, lost: source.partlyLost };
}

/** Prints the bundle, or what is to be known of it as JSON. */
export async function runReader(): Promise<void> {
  const { source, wanted } = (await json(process.stdin)) as InPlaceRequest;
  const reach = (): Tree => {
    const tree = enterTree(source.spot, source.account);
    become(source.account);
    return tree;
  };
  if (wanted === "bytes") {
    const { listing } = await listingOf(reach(), source);
    return listing && pipeline(pack(listing), process.stdout);
  }
  let measured: Measured;
  try {
    measured = await measureAt(reach(), source);
  } catch (error) {
    measured =
      errorCode(error) === "ENOENT" ? { lost: "it is no longer on the node" } : { lacking: describeError(error) };
  }
  process.stdout.write(JSON.stringify(measured));
}
