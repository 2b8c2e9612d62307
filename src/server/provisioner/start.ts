import type { Cancel } from "../../model/base/host.ts";
import { systemClock } from "../../platform/clock.ts";
import { sha256 } from "../../platform/hash.ts";
import { nodeToken } from "../auth/cluster-tokens.ts";
import type { BaseContext } from "../loop/context.ts";
import { currentLeader } from "../loop/leader.ts";
import { commandProvider } from "./providers/command.ts";
import { localProvider } from "./providers/local.ts";
import { instancesDirectory, type ProvidedFleet, type Provider, type ProviderHost } from "./providers/provider.ts";
import { startProvisioner } from "./provisioner.ts";

export interface ProvisioningContext extends BaseContext {
  /** Where the agents of fleets reach the cluster. */
  joinUrls: string[];
  dataDir: string;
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
  const providerFor = (fleet: ProvidedFleet): Provider => {
    const { provider } = fleet.spec;
    return provider.type === "local" ? localProvider(fleet, host) : commandProvider(fleet, provider, host);
  };
  return startProvisioner(leadership, { clock: systemClock, log, providerFor });
}
