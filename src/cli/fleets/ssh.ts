import type { Berth } from "../../client/berth.ts";
import type { SshFleet } from "../../model/fleet/ssh-hosts.ts";
import type { FleetView } from "../../model/wire/views.ts";
import { FleetApplication, type HostOutcome } from "../../ssh/apply.ts";
import { TunnelRecords } from "../../ssh/tunnels/records.ts";
import { Tunnels } from "../../ssh/tunnels/tunnels.ts";
import { firstFew } from "../../wording/values.ts";
import { type ClientOptions, configuredServer, originsOf, savedLogin } from "../connection/connect.ts";
import { bringUpTunnels } from "../local/lifecycle.ts";
import { localPaths, readDaemons } from "../local/state.ts";
import { EXIT } from "../terminal/exit.ts";
import { inform, warn } from "../terminal/output.ts";
import { warnIfClosed } from "./closed-nodes.ts";

const FRAGILE_TUNNELS =
  "hosts reach the server through tunnels from this machine, which after its reboot need `berth apply` again; " +
  "to do without them, have the server listen on an address that the hosts can reach";

/** `3 joined, 1 failed (n4)`. */
function summary(hosts: HostOutcome[], leaving: string[]): string {
  const failed = hosts.filter(({ error }) => error !== null).map(({ node }) => node);
  const changes = hosts.filter(({ error }) => error === null).map(({ outcome }) => outcome);
  const parts = [...new Set(changes)].map((change) => `${changes.filter((each) => each === change).length} ${change}`);
  for (const [word, nodes] of Object.entries({ leaving, failed }))
    if (nodes.length > 0) parts.push(`${nodes.length} ${word} (${firstFew(nodes)})`);
  return parts.join(", ") || "none";
}

/** One document of `berth apply`. A host that fails stops neither the others nor later documents, but the command fails. */
export async function applySshFleet(
  berth: Berth,
  options: ClientOptions & { takeOver?: boolean },
  name: string,
  fleet: SshFleet,
): Promise<[result: Partial<FleetView> & { hosts: HostOutcome[] }, sentence: string]> {
  const paths = localPaths();
  const local = readDaemons(paths).url;
  const servers = originsOf((await configuredServer(options, savedLogin())) ?? local ?? "");
  let done = 0;
  const count = (): string => `[${done}/${fleet.hosts.length}]`;
  const { hosts, leaving } = await new FleetApplication(name, fleet, {
    berth,
    servers,
    tunnels: new Tunnels(new TunnelRecords(paths.tunnels), () => bringUpTunnels(paths)),
    takeOver: options.takeOver ?? false,
    progress: (node, step) => inform(`${count()} ${node}: ${step}`),
    finished({ node, outcome, error, warnings }): void {
      done++;
      inform(`${count()} ${error ?? `${node}: ${outcome}`}`);
      for (const warning of warnings) warn(`${node} ${warning}`);
    },
  }).run();

  if (servers[0] !== local && hosts.some(({ tunnelled }) => tunnelled)) warn(FRAGILE_TUNNELS);
  if (hosts.some(({ error }) => error !== null)) process.exitCode = EXIT.failed;
  const view = (await berth.fleets()).find((each) => each.name === name);
  if (view) await warnIfClosed(berth, view);
  return [{ ...view, hosts }, `applied the fleet ${name}; hosts: ${summary(hosts, leaving)}`];
}
