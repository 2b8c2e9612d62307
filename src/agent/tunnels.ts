import type { ClientRequest } from "node:http";
import type { Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import { describeError } from "./errors.ts";
import { connectReplica } from "./replica-port.ts";

/** From the order to the server's 101. */
const OPEN_TIMEOUT_MS = 30_000;

/** Joins replicas' ports to connections that the agent dials. It never looks at what passes. */
export class Tunnels {
  private readonly open = new Set<AbortController>();

  /** `dial` begins the request to the server. Without a port, the attempt is no running replica. */
  add(port: number | undefined, dial: (signal: AbortSignal) => ClientRequest): void {
    const abort = new AbortController();
    const timer = setTimeout(() => abort.abort(), OPEN_TIMEOUT_MS);
    this.open.add(abort);
    void carry(port, dial, abort.signal, () => clearTimeout(timer))
      // Both ends see their connection close, which is all that there is to say.
      .catch(() => abort.abort())
      .finally(() => {
        clearTimeout(timer);
        this.open.delete(abort);
      });
  }

  close(): void {
    for (const abort of this.open) abort.abort();
  }
}

async function carry(
  port: number | undefined,
  dial: (signal: AbortSignal) => ClientRequest,
  signal: AbortSignal,
  opened: () => void,
): Promise<void> {
  const replica =
    port === undefined
      ? "the replica is not running"
      : await connectReplica(port, signal).catch((error) => `port ${port}: ${describeError(error)}`);
  const request = dial(signal).setHeader("connection", "upgrade").setHeader("upgrade", "berth-tunnel");
  if (typeof replica === "string") request.setHeader("berth-tunnel-error", replica);
  const server = await upgraded(request);
  opened();
  if (typeof replica === "string") server.destroy();
  else await Promise.all([pipeline(server, replica, { signal }), pipeline(replica, server, { signal })]);
}

function upgraded(request: ClientRequest): Promise<Socket> {
  return new Promise((resolve, reject) => {
    request.on("upgrade", (_, socket, head) => {
      // One direction may end long before the other, and a WebSocket may be silent for hours.
      socket.allowHalfOpen = true;
      socket.setTimeout(0).setNoDelay().unshift(head);
      resolve(socket.on("error", () => undefined));
    });
    request.on("response", (response) => reject(new Error(`HTTP ${response.statusCode}`)));
    request.on("error", reject).end();
  });
}
