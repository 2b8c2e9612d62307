import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { sha256 } from "../../platform/hash.ts";

/** Marks a request that a standby has forwarded. Its value is one that only the cluster's servers know. */
export const FORWARDED_HEADER = "berth-forwarded";

/** In the leader's answer to a standby: the user against whose limits a request to a service counts. */
export const CALLER_HEADER = "berth-party";

export function isForwarded({ headers }: IncomingMessage, standbySecret: string): boolean {
  const proof = headers[FORWARDED_HEADER];
  return proof !== undefined && sha256(String(proof)) === sha256(standbySecret);
}

/** Where a request came from, as the first of the cluster's servers to take it saw it. */
export function originOf(request: IncomingMessage, standbySecret: string): IncomingHttpHeaders {
  const { headers, socket } = request;
  if (isForwarded(request, standbySecret)) {
    return Object.fromEntries(Object.entries(headers).filter(([name]) => name.startsWith("x-forwarded-")));
  }
  return {
    "x-forwarded-for": [headers["x-forwarded-for"], socket.remoteAddress].filter(Boolean).join(", "),
    "x-forwarded-host": headers.host ?? "",
    "x-forwarded-proto": "encrypted" in socket ? "https" : "http",
  };
}
