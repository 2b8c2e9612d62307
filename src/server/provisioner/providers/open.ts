import { commandProvider } from "./command.ts";
import { localProvider } from "./local.ts";
import type { ProvidedFleet, Provider, ProviderHost } from "./provider.ts";

export function openProvider(fleet: ProvidedFleet, host: ProviderHost): Provider {
  const { provider } = fleet.spec;
  return provider.type === "local" ? localProvider(fleet, host) : commandProvider(fleet, provider, host);
}
