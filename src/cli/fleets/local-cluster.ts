import type { Document } from "../../formats/read.ts";
import { InputError } from "../../model/base/refusal.ts";
import { TunnelRecords } from "../../ssh/tunnels/records.ts";
import { type ClientOptions, usesLocal } from "../connection/connect.ts";
import { isLocalChosen, requireNoOtherIntended } from "../local/choice.ts";
import { type LocalPaths, localPaths, readDaemons } from "../local/state.ts";
import { inform } from "../terminal/output.ts";

/** Every SSH host of a local cluster has a tunnel, so this needs no server. */
function hasHostsAlready(paths: LocalPaths, fleet: string): boolean {
  const { url } = readDaemons(paths);
  const records = new TunnelRecords(paths.tunnels);
  return records.ids().some((id) => {
    const record = records.read(id, "tunnel");
    return record?.fleet === fleet && record.forwards.some(({ server }) => server === url);
  });
}

/** Other machines, whether they exist or are rented, join a local cluster only if its owner has asked for that cluster. */
export async function requireClusterForFleets(documents: Document[], options: ClientOptions): Promise<void> {
  const names = documents.flatMap((document) => {
    if (document.type !== "fleet") return [];
    return document.fleet.kind === "ssh" || document.fleet.provider.type !== "local" ? document.name : [];
  });
  if (names.length === 0 || !(await usesLocal(options))) return;
  const paths = localPaths();
  requireNoOtherIntended(paths);
  const unasked = isLocalChosen(paths) ? undefined : names.find((name) => !hasHostsAlready(paths, name));
  if (unasked !== undefined) {
    throw new InputError(
      `you are not logged in to a cluster, so the fleet ${unasked} was not applied; run \`berth login URL\`, ` +
        "or `berth up` if its machines are to join a local cluster that only you can use",
    );
  }
  for (const name of names) inform(`the fleet ${name} goes to your local cluster in ${paths.home}`);
}
