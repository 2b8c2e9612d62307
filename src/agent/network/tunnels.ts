import { once } from "node:events";
import type { ClientRequest } from "node:http";
import { connect, type Socket } from "node:net";
import { addAbortSignal } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { AttemptId } from "../../model/base/ids.ts";
import { describeError } from "../../platform/errors.ts";
import { KEEP_ALIVE_MS } from "../../platform/network/dial.ts";
import type { ServerPools } from "../../platform/network/server-pools.ts";
import type { TunnelEnd } from "../control/host.ts";
import type { SessionHeader } from "../ipc/messages.ts";
import type { AttemptPorts } from "./attempt-ports.ts";
import { ResponseEnds } from "./response-ends.ts";

/** From the order to the server's 101. */
const OPEN_TIMEOUT_MS = 30_000;

/** A tunnel's end on this node, or why it has none. Undefined if it needs none. */
type LocalEnd = (signal: AbortSignal) => Promise<Socket | string | undefined>;

/** Joins tasks' ports and sessions to connections that the agent dials. It never looks at what passes. */
export class Tunnels {
  private readonly open = new Set<AbortController>();
  private readonly responseEnds = new ResponseEnds();

  constructor(
    private readonly pools: ServerPools,
    private readonly ports: AttemptPorts,
    private readonly sessionsPath: string,
  ) {}

  /** Carries out a `tunnel` order. */
  order(url: string, token: string, end: TunnelEnd): void {
    this.add(url, `/v1/agent/tunnels/${encodeURIComponent(token)}`, this.localEnd(token, end));
  }

  /** Carries the connection that a task has made to its attempt's socket. */
  call(url: string, attempt: AttemptId, socket: Socket): void {
    this.add(url, `/v1/agent/calls/${attempt}`, async (signal) => addAbortSignal(signal, socket));
  }

  close(): void {
    for (const abort of this.open) abort.abort();
  }

  private add(url: string, path: string, local: LocalEnd): void {
    const abort = new AbortController();
    const timer = setTimeout(() => abort.abort(), OPEN_TIMEOUT_MS);
    const dial = (): ClientRequest => this.pools.request(url, "GET", path, abort.signal);
    this.open.add(abort);
    void carry(local, dial, abort.signal, () => clearTimeout(timer))
      // Both ends see their connection close, which is all that there is to say.
      .catch(() => abort.abort())
      .finally(() => {
        clearTimeout(timer);
        this.open.delete(abort);
      });
  }

  private localEnd(token: string, end: TunnelEnd): LocalEnd {
    if (end === undefined) return async () => "the replica is not running";
    if ("session" in end) return toLauncher(this.sessionsPath, end);
    if ("bytes" in end) return () => this.responseEnds.whyIncomplete(end);
    return async (signal) => {
      try {
        const connection = await this.ports.connect(end, signal);
        this.responseEnds.watch(token, connection);
        return connection.socket;
      } catch (error) {
        return `port ${end.port}: ${describeError(error)}`;
      }
    };
  }
}

function toLauncher(path: string, header: SessionHeader): LocalEnd {
  return async (signal) => {
    const socket = connect({ path, signal, allowHalfOpen: true }).on("error", () => undefined);
    socket.write(`${JSON.stringify(header)}\n`);
    return once(socket, "connect").then(
      () => socket,
      (error) => `its launcher: ${describeError(error)}`,
    );
  };
}

async function carry(
  open: LocalEnd,
  dial: () => ClientRequest,
  signal: AbortSignal,
  opened: () => void,
): Promise<void> {
  const local = await open(signal);
  const request = dial().setHeader("connection", "upgrade").setHeader("upgrade", "berth-tunnel");
  if (typeof local === "string") request.setHeader("berth-tunnel-error", local);
  const server = await upgraded(request);
  opened();
  if (typeof local !== "object") server.destroy();
  else await Promise.all([pipeline(server, local, { signal }), pipeline(local, server, { signal })]);
}

function upgraded(request: ClientRequest): Promise<Socket> {
  return new Promise((resolve, reject) => {
    request.on("upgrade", (_, socket, head) => {
      // One direction may end long before the other, and a WebSocket may be silent for hours.
      socket.allowHalfOpen = true;
      socket.setTimeout(0).setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS).unshift(head);
      resolve(socket.on("error", () => undefined));
    });
    request.on("response", (response) => reject(new Error(`HTTP ${response.statusCode}`)));
    request.on("error", reject).end();
  });
}
