import { Agent, type AgentOptions } from "node:http";
import type { ConnectionOptions, TLSSocket } from "node:tls";
import { InputError } from "../../model/base/refusal.ts";
import { fingerprintOf, parseToken } from "./tokens.ts";

const KEEP_ALIVE: AgentOptions = { keepAlive: true, noDelay: true };

/** After this much silence on a tunnel, the kernel asks whether the other machine is still there. */
export const KEEP_ALIVE_MS = 60_000;

/** The `code` of the error that ends a connection to a server that is not the cluster's. Trying again is no use. */
export const UNTRUSTED_SERVER = "BERTH_UNTRUSTED_SERVER";

/** Takes a URL's `hostname`, in which an IPv6 address has brackets, or a bare address. */
export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
}

/** Where an SSH tunnel to that server ends. Unlike a port, a socket in a private directory is no other account's to take. */
export function tunnelSocket(prefix: string, url: URL): string {
  return `${prefix}.${url.port}`;
}

/** Connections to a server of the cluster that issued `token`, through its socket if `tunnel` is given. */
export function agentFor(url: URL, token: string, tunnel?: string): Promise<Agent> {
  const pinned = parseToken(token)?.fingerprint;
  return agentTrusting(url, pinned ? [pinned] : [], tunnel && tunnelSocket(tunnel, url));
}

/** Accepts a certificate with one of these fingerprints, or one that the system's authorities vouch for. */
export async function agentTrusting(url: URL, fingerprints: string[], socketPath?: string): Promise<Agent> {
  const settings = { ...KEEP_ALIVE, socketPath };
  if (url.protocol === "http:") {
    if (isLoopback(url.hostname)) return new Agent(settings);
    throw new InputError(`${url.origin} would carry the token unencrypted; off loopback, use https://${url.host}`);
  }
  const [https, tls] = await Promise.all([import("node:https"), import("node:tls")]);
  return Object.assign(new https.Agent(settings), {
    // No session is resumed, since a resumed one shows no certificate. The check runs in the same synchronous step
    // as Node's own would, which is before anything that was written to the socket is sent.
    createConnection(options: ConnectionOptions): TLSSocket {
      const socket = tls.connect({ ...options, rejectUnauthorized: false }).setNoDelay(true);
      return socket.prependOnceListener("secureConnect", () => {
        if (!isTrusted(socket, fingerprints)) socket.destroy(untrusted(url, socket));
      });
    },
  });
}

function isTrusted(socket: TLSSocket, fingerprints: string[]): boolean {
  if (socket.authorized) return true;
  const certificate = socket.getPeerX509Certificate();
  return certificate !== undefined && fingerprints.includes(fingerprintOf(certificate.raw));
}

function untrusted(url: URL, socket: TLSSocket): Error {
  const message =
    `the certificate of ${url.host} is not that of the token's cluster, and no trusted authority vouches for it ` +
    `(${socket.authorizationError}); check the address and the token`;
  return Object.assign(new Error(message), { code: UNTRUSTED_SERVER });
}
