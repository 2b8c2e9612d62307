import type { Cancel } from "../../model/base/host.ts";
import { systemClock } from "../../platform/clock.ts";
import { sha256 } from "../../platform/hash.ts";
import { nodeToken } from "../auth/node-tokens.ts";
import type { ServerContext } from "../routes/context.ts";
import { openProvider } from "./providers/open.ts";
import { instancesDirectory, type ProviderHost } from "./providers/provider.ts";
import { startProvisioner } from "./provisioner.ts";

/** Runs the provisioner with the real providers. */
export function startProvisioning(context: ServerContext, dataDir: string): Cancel {
  const { leadership, identity, fingerprint, joinUrls, log } = context;
  const host: ProviderHost = {
    cluster: sha256(fingerprint).slice(0, 12),
    servers: joinUrls.join(","),
    directory: instancesDirectory(dataDir),
    tokenFor(node): string {
      const role = leadership.current();
      const subject = role.role === "leader" ? role.leader.joinSubject(node) : undefined;
      if (subject === undefined) throw new Error(`${node} is no longer this server's to create`);
      return nodeToken(identity, fingerprint, subject);
    },
  };
  return startProvisioner(leadership, { clock: systemClock, log, providerFor: (fleet) => openProvider(fleet, host) });
}
