import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { sha256 } from "../../platform/hash.ts";

/** Marks a request that a standby has forwarded. Its value is one that only the cluster's servers know. */
export const FORWARDED_HEADER = "berth-forwarded";

/** Where a request came from, as the first of the cluster's servers to take it saw it. */
export function originOf({ headers, socket }: IncomingMessage, standbysProof: string): IncomingHttpHeaders {
  const proof = headers[FORWARDED_HEADER];
  if (proof !== undefined && sha256(String(proof)) === sha256(standbysProof)) {
    return Object.fromEntries(Object.entries(headers).filter(([name]) => name.startsWith("x-forwarded-")));
  }
  return {
    "x-forwarded-for": [headers["x-forwarded-for"], socket.remoteAddress].filter(Boolean).join(", "),
    "x-forwarded-host": headers.host ?? "",
    "x-forwarded-proto": "encrypted" in socket ? "https" : "http",
  };
}
