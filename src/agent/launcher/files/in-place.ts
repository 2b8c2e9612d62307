import { type Stats, statSync } from "node:fs";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { LIMITS } from "../../../model/limits.ts";
import { formatSize } from "../../../model/quantities.ts";
import { forSystem } from "../../../model/raw-text.ts";
import { measure } from "../../../platform/bundles/digest.ts";
import { pack } from "../../../platform/bundles/pack.ts";
import { type Listing, type ScanOptions, scan } from "../../../platform/bundles/scan.ts";
import { describeError, errorCode } from "../../../platform/errors.ts";
import type { InPlace } from "../messages.ts";
import { become, enter, isThere } from "./access.ts";
import type { InPlaceRequest, Measured } from "./errands.ts";
import { pathAt } from "./view.ts";

/** A short-lived process that reads a result where its task left it, so that no copy need be made on the node. */

const CHANGED = "it was changed after its task had ended";

/** A listing, and the time of the latest change to anything in it. */
export async function survey(path: string, include?: ScanOptions["include"]): Promise<Listing & { changedMs: number }> {
  let changedMs = statSync(forSystem(path)).mtimeMs;
  const listing = await scan(path, {
    include(name: string, stats: Stats): boolean {
      changedMs = Math.max(changedMs, stats.mtimeMs);
      return include?.(name, stats) ?? true;
    },
  });
  return { ...listing, changedMs };
}

/** What the bundle will lack, in words, if anything. */
function describeUnreadable({ unreadable: [first, ...others] }: Listing): string | undefined {
  const more = others.length > 0 ? `, and ${others.length} more` : "";
  return first && `${JSON.stringify(first.name)} cannot be read (${first.cause})${more}`;
}

async function listingOf(path: string, { settledMs, largestFileBytes }: InPlace): Promise<Listing> {
  const listing = await survey(path, (_, { size }) => size <= (largestFileBytes ?? size));
  if (listing.changedMs > settledMs) throw new Error(CHANGED);
  return listing;
}

async function measureAt(path: string, source: InPlace): Promise<Measured> {
  if (!isThere(path)) return source.bytes === undefined ? {} : { lost: "it is no longer on the node" };
  const listing = await listingOf(path, source);
  const smallOnly = source.largestFileBytes !== undefined;
  if (smallOnly && (listing.entries[0]?.type === "File" || listing.entries.length === 1)) return {};
  if (listing.bytes > LIMITS.bundleBytes)
    return { lacking: `it is larger than the limit of ${formatSize(LIMITS.bundleBytes)}`, tooLarge: true };
  return { bundle: await measure(pack(listing)), lacking: describeUnreadable(listing) };
}

/** Prints the bundle, or what is to be known of it as JSON. */
export async function runReader(): Promise<void> {
  const { source, wanted } = (await json(process.stdin)) as InPlaceRequest;
  const reach = (): string => {
    const path = pathAt(enter(source.spot, source.account));
    become(source.account);
    return path;
  };
  if (wanted === "bytes") return pipeline(pack(await listingOf(reach(), source)), process.stdout);
  let measured: Measured;
  try {
    measured = await measureAt(reach(), source);
  } catch (error) {
    measured =
      errorCode(error) === "ENOENT" ? { lost: "it is no longer on the node" } : { lacking: describeError(error) };
  }
  process.stdout.write(JSON.stringify(measured));
}
