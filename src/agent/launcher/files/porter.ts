import { constants, createReadStream, fchmodSync, openSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { LIMITS } from "../../../model/limits.ts";
import { formatSize } from "../../../model/quantities.ts";
import { pack } from "../../../platform/bundles/pack.ts";
import { scan } from "../../../platform/bundles/scan.ts";
import { Draft, type Place, reach, unpack } from "../../../platform/bundles/unpack.ts";
import { describeError, errorCode } from "../../../platform/errors.ts";
import { asValue, type Done, type Errand, type Errands } from "./errands.ts";

/**
 * A short-lived process that moves one attempt's files. It opens what belongs to the launcher, and then becomes the
 * task's account for good, so no link that a task leaves can make it read or write what that account could not.
 */

const O_PATH = 0o10000000;

async function readValue(path: string): Promise<string> {
  if (!statSync(path).isFile()) throw new Error("a value must be a file");
  const pieces: Buffer[] = [];
  const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  for await (const piece of createReadStream("", { fd, end: LIMITS.valueBytes })) pieces.push(piece);
  const bytes = Buffer.concat(pieces);
  if (bytes.length <= LIMITS.valueBytes) return asValue(bytes);
  throw new Error(`it is longer than the ${formatSize(LIMITS.valueBytes)} that a value may have; pass it as a file`);
}

function isThere(path: string): boolean {
  try {
    statSync(path);
    return true;
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes(errorCode(error))) return false;
    throw error;
  }
}

async function carryOut(errand: Errand, place: Place, fd: number): Promise<Done> {
  if (errand.kind === "unpack") {
    await unpack(createReadStream("", { fd, highWaterMark: 1024 * 1024 }), place);
    return null;
  }
  if (errand.kind === "write") {
    const draft = new Draft(reach(place), errand.mode);
    fchmodSync(draft.fd, errand.mode);
    writeFileSync(draft.fd, errand.text);
    draft.publish();
    return null;
  }
  const path = place.name === "" ? place.directory : `${place.directory}/${place.name}`;
  if (!isThere(path)) return null;
  if (errand.kind === "read") return { text: await readValue(path) };
  const listing = await scan(path);
  for (const { name, cause } of listing.unreadable) throw new Error(`${JSON.stringify(name)}: ${cause}`);
  for await (const piece of pack(listing)) writeFileSync(fd, piece);
  return { bytes: listing.bytes };
}

export async function runPorter(file: string): Promise<void> {
  const { account, errands }: Errands = JSON.parse(readFileSync(file, "utf8"));
  const entered = new Map<string, string>();
  const prepared = errands.map((errand) => {
    const { directory, name, vouched } = errand.spot;
    if (account && vouched && !entered.has(directory))
      entered.set(directory, `/proc/self/fd/${openSync(directory, O_PATH)}`);
    const place = { directory: (vouched && entered.get(directory)) || directory, name };
    const fd = "bundle" in errand ? openSync(errand.bundle, errand.kind === "pack" ? "w" : "r", 0o600) : -1;
    return { errand, place, fd };
  });
  if (account) {
    process.setgroups?.(account.groups);
    process.setgid?.(account.gid);
    process.setuid?.(account.uid);
  }
  process.umask(0o022);
  const done: Done[] = [];
  for (const { errand, place, fd } of prepared)
    done.push(await carryOut(errand, place, fd).catch((error) => ({ problem: describeError(error) })));
  process.stdout.write(JSON.stringify(done));
}
