import type { Cancel } from "../../model/base/host.ts";
import { formatSize } from "../../model/base/quantities.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import type { Pacer } from "../../platform/fairness/pacer.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { Exchange } from "../http/relay.ts";
import { ProxiedRequest } from "./proxied-request.ts";

const MIB = 1024 * 1024;

/** Ceilings that bound memory where descriptors are plentiful. */
const MAX_REQUESTS = { forOne: 2_000, inAll: 20_000 };

/** Each caller may have this many even when the total is reached, so that floods cannot shut a quiet caller out. */
const ALWAYS_FOR_ONE = 16;

/**
 * Bytes that wait in memory. A caller is refused first, which is enough unless many requests stall at once: Node reads
 * ahead on every connection, so those that were let in have to be cut.
 */
const MAX_BYTES = { toAdmit: 48 * MIB, forOne: 64 * MIB, inAll: 128 * MIB };
const WEIGH_EVERY_MS = 50;

/** For each caller and node, so that nobody's tunnel has to wait behind a thousand of another's. */
const MAX_DIALS = 32;

interface CallerUsage {
  /** Oldest first, each with what it held when it was last weighed. */
  requests: Map<ProxiedRequest, number>;
  heldBytes: number;
}

/** Bounds the descriptors, the memory and the time that requests to services take, for each caller that makes them. */
export class ProxyLimiter {
  private readonly byCaller = new Map<string, CallerUsage>();
  private readonly most: typeof MAX_REQUESTS;
  private readonly dials = new FairLimiter({ perUser: MAX_DIALS });
  private count = 0;
  private timer: NodeJS.Timeout | undefined;

  /** A request takes two descriptors, and most are for the API, the nodes and the store. */
  constructor(
    openFiles: number,
    private readonly pacer: Pacer,
  ) {
    this.most = {
      forOne: Math.min(MAX_REQUESTS.forOne, Math.ceil(openFiles / 16)),
      inAll: Math.min(MAX_REQUESTS.inAll, Math.ceil(openFiles / 6)),
    };
  }

  /** Throws the refusal. */
  admit(name: string, exchange: Exchange): ProxiedRequest {
    // Nothing would tell of its end.
    if (exchange.request.socket.destroyed) throw new HttpRefusal("unavailable", "the caller has left");
    const usage = this.byCaller.get(name) ?? { requests: new Map(), heldBytes: 0 };
    const { size } = usage.requests;
    if (size >= this.most.forOne || (this.count >= this.most.inAll && size >= ALWAYS_FOR_ONE))
      throw new HttpRefusal(
        "unavailable",
        `${size} requests to services are under way for ${name}; send fewer at once`,
      );
    requireMemory(name, usage);
    // An account of its own, so that a flood at a service does not slow the commands with which its owner would stop it.
    const account = `services for ${name}`;
    const proxied = new ProxiedRequest(exchange, {
      turn: () => this.pacer.turn(account),
      charge: (ms) => this.pacer.charge(account, ms),
      takeDialSlot: (node) => this.pacer.turn(account).then(() => this.takeDialSlot(name, usage, node)),
      over: () => this.remove(name, proxied),
    });
    usage.requests.set(proxied, 0);
    this.byCaller.set(name, usage);
    this.count++;
    this.timer ??= setInterval(() => this.weigh(), WEIGH_EVERY_MS).unref();
    return proxied;
  }

  /** The requests that went before may have filled the caller's memory meanwhile. */
  private async takeDialSlot(name: string, usage: CallerUsage, node: string): Promise<Cancel> {
    const release = await this.dials.take(`${name} ${node}`);
    if (usage.heldBytes >= MAX_BYTES.toAdmit) release();
    requireMemory(name, usage);
    return release;
  }

  private remove(name: string, proxied: ProxiedRequest): void {
    const usage = this.byCaller.get(name);
    const bytes = usage?.requests.get(proxied);
    if (!usage || bytes === undefined) return;
    usage.requests.delete(proxied);
    usage.heldBytes -= bytes;
    if (usage.requests.size === 0) this.byCaller.delete(name);
    if (--this.count > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private weigh(): void {
    let inAll = 0;
    for (const usage of this.byCaller.values()) {
      usage.heldBytes = 0;
      for (const proxied of usage.requests.keys()) {
        const { heldBytes } = proxied;
        usage.requests.set(proxied, heldBytes);
        usage.heldBytes += heldBytes;
      }
      shed(usage, MAX_BYTES.forOne);
      inAll += usage.heldBytes;
    }
    if (inAll <= MAX_BYTES.inAll) return;
    const lightestFirst = [...this.byCaller.values()].sort((a, b) => a.heldBytes - b.heldBytes);
    let leftBytes = MAX_BYTES.inAll;
    for (const [index, usage] of lightestFirst.entries()) {
      shed(usage, leftBytes / (lightestFirst.length - index));
      leftBytes -= usage.heldBytes;
    }
  }
}

function requireMemory(name: string, { heldBytes }: CallerUsage): void {
  if (heldBytes < MAX_BYTES.toAdmit) return;
  const waiting = `${formatSize(MAX_BYTES.toAdmit)} of requests and answers wait to be read`;
  throw new HttpRefusal("unavailable", `${waiting} for ${name}; send fewer at once, or read them sooner`);
}

/** Cuts the requests that hold most, and of equals the newest. */
function shed(usage: CallerUsage, maxBytes: number): void {
  if (usage.heldBytes <= maxBytes) return;
  for (const [proxied, bytes] of [...usage.requests].reverse().sort((a, b) => b[1] - a[1])) {
    proxied.cut();
    usage.requests.set(proxied, 0);
    usage.heldBytes -= bytes;
    if (usage.heldBytes <= maxBytes) return;
  }
}
