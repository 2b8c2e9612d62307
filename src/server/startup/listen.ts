import { once } from "node:events";
import { createServer, type Server, type ServerOptions } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { hostname } from "node:os";
import { InputError } from "../../model/base/refusal.ts";
import { isLoopback } from "../../platform/network/dial.ts";
import type { Credentials } from "./certificate.ts";

export interface Address {
  host: string;
  port: number;
}

export interface Listener {
  server: Server;
  /** How to reach it from this machine, and a guess at how to from others. */
  localUrl: string;
  publicUrl: string;
}

const HTTP_OPTIONS: ServerOptions = {
  // An agent's stream of output is one request that lasts as long as its task. TCP's keep-alive finds dead peers.
  requestTimeout: 0,
  headersTimeout: 60_000,
  keepAlive: true,
  keepAliveInitialDelay: 30_000,
  keepAliveTimeout: 300_000,
  // A follower's cursor names each attempt of which it has a part.
  maxHeaderSize: 64 * 1024,
};

const WILDCARDS: Record<string, string> = { "0.0.0.0": "127.0.0.1", "::": "::1" };

const ADVICE: Record<string, string> = {
  EADDRINUSE: "the port is in use; stop what is listening there, or choose another with --listen",
  EACCES: "this account may not use that port; choose one above 1023",
  EADDRNOTAVAIL: "this machine has no such address",
  ENOTFOUND: "no such host",
  EAI_AGAIN: "no such host",
};

export function parseAddress(text: string): Address {
  const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(text) ?? [];
  const host = bracketed ?? plain;
  if (host !== undefined && Number(port) <= 65_535) return { host, port: Number(port) };
  throw new InputError(`--listen ${JSON.stringify(text)} is not HOST:PORT; write it like 127.0.0.1:7400 or [::]:7400`);
}

export function parseAdvertised(text: string, flag = "--advertise"): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const safe = url?.protocol === "https:" || (url?.protocol === "http:" && isLoopback(url.hostname));
  if (url && safe && url.href === `${url.origin}/`) return url.origin;
  throw new InputError(`${flag} must be a URL like https://HOST:PORT, with no path; http:// is for loopback only`);
}

/** Plain HTTP on loopback, and TLS anywhere else. */
export async function listen({ host, port }: Address, credentials: Credentials): Promise<Listener> {
  const secure = !isLoopback(host);
  const tls = { cert: credentials.certificate, key: credentials.privateKey };
  const server = secure
    ? (await import("node:https")).createServer({ ...HTTP_OPTIONS, ...tls })
    : createServer(HTTP_OPTIONS);
  try {
    await once(server.listen({ host, port, backlog: 4_096 }), "listening");
  } catch (cause) {
    const { code = "", message } = cause as NodeJS.ErrnoException;
    throw new Error(`cannot listen on ${authority(host, port)}: ${ADVICE[code] ?? message}`, { cause });
  }
  const bound = server.address() as AddressInfo;
  const urlOf = (name: string): string => `${secure ? "https" : "http"}://${authority(name, bound.port)}`;
  const loopback = WILDCARDS[bound.address];
  return { server, localUrl: urlOf(loopback ?? host), publicUrl: urlOf(loopback ? hostname() : host) };
}

function authority(host: string, port: number): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}
