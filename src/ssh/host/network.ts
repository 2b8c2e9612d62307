import { get } from "node:http";
import { BlockList, isIPv6 } from "node:net";
import { networkInterfaces } from "node:os";
import { agentFor } from "../../platform/network/dial.ts";
import { systemReason } from "../../platform/os/files.ts";
import { HostFailure } from "../protocol/failure.ts";
import type { Installation } from "../protocol/installation.ts";

const ANSWER_TIMEOUT_MS = 10_000;

function familyOf(address: string): "ipv4" | "ipv6" {
  return isIPv6(address) ? "ipv6" : "ipv4";
}

/** Where other nodes are to reach this host. Undefined leaves it to the agent: its address towards the server. */
export function chooseAddress({ internalIp, network, tunnelled }: Installation): string | undefined {
  const wanted = internalIp ?? network;
  // A tunnel has no address, so take the one by which the applying machine came in.
  if (wanted === null) return tunnelled ? process.env.SSH_CONNECTION?.split(" ")[2] : undefined;
  const [start = "", bits] = wanted.split("/");
  const range = new BlockList();
  if (bits === undefined) range.addAddress(start, familyOf(start));
  else range.addSubnet(start, Number(bits), familyOf(start));
  const own = Object.values(networkInterfaces()).flatMap((entries = []) => entries.map(({ address }) => address));
  const found = own.find((address) => range.check(address, familyOf(address)));
  if (found) return found;
  const lacks = internalIp ? `does not have its internal_ip, ${wanted}` : `has no address in the network ${wanted}`;
  throw new HostFailure("set-up-failed", `${lacks}; its addresses are ${own.join(", ")}`);
}

/** Any answer will do: a server that has no leader yet is still in reach. */
async function probe(server: string, token: string, tunnel: string | undefined): Promise<void> {
  const url = new URL("/healthz", server);
  const agent = await agentFor(url, token, tunnel);
  const signal = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
  try {
    await new Promise((resolve, reject) => get(url, { agent, signal }, resolve).on("error", reject));
  } catch (error) {
    throw new Error(`${url.origin}: ${signal.aborted ? "no answer" : systemReason(error)}`);
  } finally {
    agent.destroy();
  }
}

/** Dials the servers as the agent would, so that an agent that works is not replaced by one that cannot. */
export async function requireServer({ servers, token }: Installation, tunnel: string | undefined): Promise<void> {
  await Promise.any(servers.map((server) => probe(server, token, tunnel))).catch(({ errors }: AggregateError) => {
    const reasons = errors.map((error: Error) => error.message).join("; ");
    const advice = tunnel
      ? ""
      : " Check its firewall and routes, or name one that it can reach in `berth server --join-urls`.";
    throw new HostFailure(
      "server-unreachable",
      `accepts the login, but cannot reach the server (${reasons}).${advice}`,
    );
  });
}
