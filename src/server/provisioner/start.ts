import type { Cancel, Log } from "../../model/base/host.ts";
import type { ClusterIdentity } from "../../model/records/stored-state.ts";
import { systemClock } from "../../platform/clock.ts";
import { sha256 } from "../../platform/hash.ts";
import { nodeToken } from "../auth/node-tokens.ts";
import { currentLeader, type Leadership } from "../loop/leader.ts";
import { openProvider } from "./providers/open.ts";
import { instancesDirectory, type ProviderHost } from "./providers/provider.ts";
import { startProvisioner } from "./provisioner.ts";

interface ProvisioningContext {
  leadership: Leadership;
  identity: ClusterIdentity;
  fingerprint: string;
  joinUrls: string[];
  dataDir: string;
  log: Log;
}

/** Runs the provisioner with the real providers. */
export function startProvisioning(context: ProvisioningContext): Cancel {
  const { leadership, identity, fingerprint, joinUrls, dataDir, log } = context;
  const host: ProviderHost = {
    cluster: sha256(fingerprint).slice(0, 12),
    servers: joinUrls.join(","),
    directory: instancesDirectory(dataDir),
    tokenFor(node): string {
      const subject = currentLeader(leadership)?.lookups.joinSubject(node);
      if (subject === undefined) throw new Error(`${node} is no longer this server's to create`);
      return nodeToken(identity, fingerprint, subject);
    },
  };
  return startProvisioner(leadership, { clock: systemClock, log, providerFor: (fleet) => openProvider(fleet, host) });
}
