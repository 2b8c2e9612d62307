import type { Cancel } from "../../model/host.ts";
import { formatSize } from "../../model/quantities.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import type { Pacer } from "../../platform/fairness/pacer.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { Exchange } from "../http/relay.ts";
import { Passage } from "./proxied-request.ts";

const MIB = 1024 * 1024;

/** Ceilings that bound memory where descriptors are plentiful. */
const MOST_REQUESTS = { forOne: 2_000, inAll: 20_000 };

/** What a party may still have once all together have the most, so that no number of floods shuts a quiet one out. */
const ALWAYS_FOR_ONE = 16;

/**
 * Bytes that wait in memory. A party is refused first, which is enough unless many requests stall at once: Node reads
 * ahead on every connection, so those that were let in have to be cut.
 */
const MOST_BYTES = { toAdmit: 48 * MIB, forOne: 64 * MIB, inAll: 128 * MIB };
const WEIGH_EVERY_MS = 50;

/** For each party and node, so that nobody's tunnel has to wait behind a thousand of another's. */
const MOST_DIALS = 32;

interface Party {
  /** Oldest first, each with what it held when it was last weighed. */
  passages: Map<Passage, number>;
  heldBytes: number;
}

/** Bounds the descriptors, the memory and the time that requests to services take, for each party that makes them. */
export class Passages {
  private readonly parties = new Map<string, Party>();
  private readonly most: typeof MOST_REQUESTS;
  private readonly dials = new FairLimiter({ perUser: MOST_DIALS });
  private count = 0;
  private timer: NodeJS.Timeout | undefined;

  /** A request takes two descriptors, and most are for the API, the nodes and the store. */
  constructor(
    openFiles: number,
    private readonly pacer: Pacer,
  ) {
    this.most = {
      forOne: Math.min(MOST_REQUESTS.forOne, Math.ceil(openFiles / 16)),
      inAll: Math.min(MOST_REQUESTS.inAll, Math.ceil(openFiles / 6)),
    };
  }

  /** Throws the refusal. */
  admit(name: string, exchange: Exchange): Passage {
    // Nothing would tell of its end.
    if (exchange.request.socket.destroyed) throw new HttpRefusal("unavailable", "the caller has left");
    const party = this.parties.get(name) ?? { passages: new Map(), heldBytes: 0 };
    const { size } = party.passages;
    if (size >= this.most.forOne || (this.count >= this.most.inAll && size >= ALWAYS_FOR_ONE))
      throw new HttpRefusal(
        "unavailable",
        `${size} requests to services are under way for ${name}; send fewer at once`,
      );
    requireRoom(name, party);
    // An account of its own, so that a flood at a service does not slow the commands with which its owner would stop it.
    const account = `services for ${name}`;
    const passage = new Passage(exchange, {
      turn: () => this.pacer.turn(account),
      charge: (ms) => this.pacer.charge(account, ms),
      turnToDial: (node) => this.pacer.turn(account).then(() => this.turnToDial(name, party, node)),
      over: () => this.remove(name, passage),
    });
    party.passages.set(passage, 0);
    this.parties.set(name, party);
    this.count++;
    this.timer ??= setInterval(() => this.weigh(), WEIGH_EVERY_MS).unref();
    return passage;
  }

  /** The requests that went before may have filled the party's memory meanwhile. */
  private async turnToDial(name: string, party: Party, node: string): Promise<Cancel> {
    const release = await this.dials.take(`${name} ${node}`);
    if (party.heldBytes >= MOST_BYTES.toAdmit) release();
    requireRoom(name, party);
    return release;
  }

  private remove(name: string, passage: Passage): void {
    const party = this.parties.get(name);
    const bytes = party?.passages.get(passage);
    if (!party || bytes === undefined) return;
    party.passages.delete(passage);
    party.heldBytes -= bytes;
    if (party.passages.size === 0) this.parties.delete(name);
    if (--this.count > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private weigh(): void {
    let inAll = 0;
    for (const party of this.parties.values()) {
      party.heldBytes = 0;
      for (const passage of party.passages.keys()) {
        const { heldBytes } = passage;
        party.passages.set(passage, heldBytes);
        party.heldBytes += heldBytes;
      }
      shed(party, MOST_BYTES.forOne);
      inAll += party.heldBytes;
    }
    if (inAll <= MOST_BYTES.inAll) return;
    const lightestFirst = [...this.parties.values()].sort((a, b) => a.heldBytes - b.heldBytes);
    let leftBytes = MOST_BYTES.inAll;
    for (const [index, party] of lightestFirst.entries()) {
      shed(party, leftBytes / (lightestFirst.length - index));
      leftBytes -= party.heldBytes;
    }
  }
}

function requireRoom(name: string, { heldBytes }: Party): void {
  if (heldBytes < MOST_BYTES.toAdmit) return;
  const waiting = `${formatSize(MOST_BYTES.toAdmit)} of requests and answers wait to be read`;
  throw new HttpRefusal("unavailable", `${waiting} for ${name}; send fewer at once, or read them sooner`);
}

/** Cuts the requests that hold most, and of equals the newest. */
function shed(party: Party, mostBytes: number): void {
  if (party.heldBytes <= mostBytes) return;
  for (const [passage, bytes] of [...party.passages].reverse().sort((a, b) => b[1] - a[1])) {
    passage.cut();
    party.passages.set(passage, 0);
    party.heldBytes -= bytes;
    if (party.heldBytes <= mostBytes) return;
  }
}
