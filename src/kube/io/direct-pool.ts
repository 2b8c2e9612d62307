import type { RequestOptions } from "node:https";
import { Pool } from "undici";

/** As many as the bridge has requests under way. Without a limit, twice as many would be opened. */
const MOST_CONNECTIONS = 32;

/** The API server closes a connection that has been idle for 90 seconds. */
const IDLE_MS = 60_000;

export interface Exchange {
  method: string;
  path: string;
  headers: Record<string, string>;
  body: string | undefined;
}

export interface Reply {
  status: number;
  body: string;
}

/**
 * Connections for short exchanges with a server that is reached without a proxy. For each one node:http would make two
 * streams, a timer and a dozen listeners, which is most of what a binding costs the bridge.
 */
export class DirectPool extends Pool {
  constructor(origin: string, tls: RequestOptions, timeoutMs: number) {
    const { ca, cert, key, servername, rejectUnauthorized } = tls;
    super(origin, {
      connections: MOST_CONNECTIONS,
      // Even an undefined one would override NODE_TLS_REJECT_UNAUTHORIZED.
      connect: { ca, cert, key, servername, ...(rejectUnauthorized !== undefined && { rejectUnauthorized }) },
      keepAliveTimeout: IDLE_MS,
      headersTimeout: timeoutMs,
      bodyTimeout: timeoutMs,
    });
  }

  /** Rejects unless the whole reply comes. Nothing is sent twice. */
  exchange(exchange: Exchange): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const pieces: Buffer[] = [];
      let status = 0;
      this.dispatch(exchange, {
        // By this method undici tells which of its two kinds of handler it has.
        onRequestStart: () => undefined,
        onResponseStart: (_, statusCode) => {
          status = statusCode;
        },
        onResponseData: (_, piece) => void pieces.push(piece),
        onResponseEnd: () => resolve({ status, body: Buffer.concat(pieces).toString() }),
        onResponseError: (_, error) => reject(error),
      });
    });
  }
}
