import { burn, PRICES } from "../../../model/base/fuel.ts";
import type { AttemptId, ConnectionId } from "../../../model/base/ids.ts";
import { LIMITS } from "../../../model/base/limits.ts";
import { accumulate, covers, GPUS, MILLI_CPUS, PODS, type Resources, sum } from "../../../model/base/resources.ts";
import { inBlocks } from "../../../model/fleet/blocks.ts";
import { fixedPorts, type Shape } from "../../../model/job/definition.ts";
import { ANYWHERE, meetsAffinities, untolerated } from "../../../model/kube/rules.ts";
import { admits } from "../../../model/node/access.ts";
import type { Gpu, NodeRecord } from "../../../model/node/node.ts";
import { type Allocation, type Sign, WHOLE_DEVICE } from "./allocation.ts";
import type { Attempt, Retained } from "./attempt.ts";
import { passesFilter } from "./gpus.ts";
import type { Job } from "./job.ts";
import type { Opening, Reservation } from "./reservation.ts";

export const UNCLAIMED = { fromMs: Number.POSITIVE_INFINITY, untilMs: Number.POSITIVE_INFINITY };

/** Says which devices cannot be had. */
type Busy = Pick<ReadonlySet<string>, "has">;

/** What stands in for the agent on a node of another system, which puts work of its own there too. */
export interface NodeManager {
  readonly heardAtMs: number;
  /** What keeps a job's task from the other work on the node. */
  objection(job: Job): string | undefined;
  /** Ends the one connection that all of that system's nodes share. */
  disconnect(refusal: ConnectionRefusal | null): void;
  remove(by: string): void;
}

/** Why a server turns a connection away. After a `final` refusal the other end does not try again. */
export interface ConnectionRefusal {
  message: string;
  final: boolean;
  dismissed?: boolean;
}

export class Node {
  session: { connection: ConnectionId; launcher: string; heldBack?: string[] } | null = null;
  /** The latest connection to have said hello, open or not. */
  lastConnection = 0;
  heardAtMs = 0;
  /** Names the one timer that watches for its silence. */
  silenceGeneration = 0;
  /** What it still runs of attempts that were given up on. */
  readonly stale = new Set<AttemptId>();

  readonly attempts = new Set<Attempt>();
  readonly retained = new Set<Retained>();
  /** Its capacity, less what is booked and what its manager runs there besides. */
  free: Record<string, number>;
  /** How much of each device is booked. A free device is not listed. */
  readonly deviceShares = new Map<string, number>();
  readonly busyPorts = new Set<number>();
  /** When it last had an attempt, or joined. */
  busyAtMs = 0;
  /** What is set aside for nominations. */
  readonly nominated: Record<string, number> = {};
  readonly reservations = new Set<Reservation>();
  /** The first window, open or to come, in which one of them has all of it. */
  claimed = UNCLAIMED;
  /** Null once its reservations have changed. */
  knownOpenings: KnownOpenings | null = null;
  /** As `FreeNodeIndex` last filed it. */
  level = -1;
  spareMilliCpus = 0;
  spareMemory = 0;
  /** Some of its attempts may have a `stopBy`. */
  clearing = true;

  manager: NodeManager | null = null;

  constructor(readonly record: NodeRecord) {
    this.free = { ...record.info.capacity };
  }

  get name(): string {
    return this.record.name;
  }

  get capacity(): Resources {
    return this.record.info.capacity;
  }

  /** Plans may count on it. */
  get usable(): boolean {
    return !this.record.lost && !this.record.draining;
  }

  /** It may be given work at this moment. */
  get open(): boolean {
    return this.session !== null && this.stale.size === 0 && this.usable;
  }

  /** The resource of which every task takes some. */
  get baseResource(): string {
    return this.record.info.kube ? PODS : MILLI_CPUS;
  }

  /** What is free and not set aside. */
  get available(): Resources {
    return this.nominated[this.baseResource] ? sum(this.free, this.nominated, -1) : this.free;
  }

  /** Whether these can all be booked, with no amount, device or port given out twice. */
  canBook(allocations: readonly Allocation[]): boolean {
    const total = {};
    const shares = new Map<string, number>();
    const taken = new Set<number>();
    for (const { resources, devices, ports } of allocations) {
      accumulate(total, resources);
      for (const { id, share } of devices) shares.set(id, (shares.get(id) ?? this.deviceShares.get(id) ?? 0) + share);
      for (const port of ports) {
        if (this.busyPorts.has(port) || taken.has(port)) return false;
        taken.add(port);
      }
    }
    for (const share of shares.values()) if (share > WHOLE_DEVICE) return false;
    return covers(this.free, total);
  }

  book({ resources, devices, ports }: Omit<Allocation, "node">, sign: Sign): void {
    accumulate(this.free, resources, -sign);
    for (const { id, share } of devices) {
      const booked = (this.deviceShares.get(id) ?? 0) + sign * share;
      if (booked > 0) this.deviceShares.set(id, booked);
      else this.deviceShares.delete(id);
    }
    for (const port of ports) {
      if (sign > 0) this.busyPorts.add(port);
      else this.busyPorts.delete(port);
    }
  }

  hasLabels(labels: Record<string, string> | undefined): boolean {
    for (const key in labels) if (this.record.info.labels[key] !== labels[key]) return false;
    return true;
  }

  /** What a task of this shape takes here. */
  bookingFor({ resources, exclusive, kube: constraints }: Shape): Resources {
    const { blocks, kube } = this.record.info;
    if (kube && !constraints) return { ...resources, [PODS]: 1 };
    if (exclusive) return this.capacity;
    return blocks ? inBlocks(resources, this.capacity, blocks) : resources;
  }

  /** Whether it is the kind of node that the shape asks for, whatever its size. */
  matches({ labels, fleets, container, kube: asked, portable, access }: Shape): boolean {
    burn(PRICES.look);
    const { runtime, fleet = "", kube, labels: own } = this.record.info;
    if (!this.hasLabels(labels) || (fleets && !fleets.includes(fleet))) return false;
    if (!kube) return !asked && (!container || runtime !== undefined) && admits(this.record, access);
    const constraints = asked ?? (portable && kube.jobPresence && ANYWHERE);
    return !!constraints && !untolerated(constraints, kube.taints) && meetsAffinities(constraints, this.name, own);
  }

  /** Whether it could take the shape if it were empty. */
  suits(shape: Shape): boolean {
    return covers(this.capacity, shape.resources) && this.matches(shape) && this.hasGpus(shape);
  }

  /** Whether the shape fits now in what is `free`. */
  fits(shape: Shape, free: Resources = this.available): boolean {
    if (!covers(free, shape.resources) || !this.matches(shape)) return false;
    const booking = this.bookingFor(shape);
    return (
      (booking === shape.resources || covers(free, booking)) &&
      this.hasPorts(shape) &&
      this.hasGpus(shape, this.deviceShares)
    );
  }

  /** It can book more ports, and still has some to choose from for replicas and gangs. */
  get hasSparePorts(): boolean {
    return this.busyPorts.size < LIMITS.portsPerNode;
  }

  hasPorts(shape: Shape): boolean {
    if (shape.port === undefined && !shape.ports) return true;
    return this.hasSparePorts && !fixedPorts(shape).some((port) => this.busyPorts.has(port));
  }

  gpusFor({ gpu: filter }: Shape, busy?: Busy): Gpu[] {
    return this.record.info.gpus.filter((gpu) => !busy?.has(gpu.id) && (!filter || passesFilter(gpu, filter)));
  }

  hasGpus(shape: Shape, busy?: Busy): boolean {
    const wanted = shape.resources[GPUS] ?? 0;
    return wanted === 0 || this.gpusFor(shape, busy).length >= wanted;
  }
}

/** The openings that matter from some instant on. They are the same for any instant before `validUntilMs`. */
export interface KnownOpenings {
  fromMs: number;
  validUntilMs: number;
  openings: Opening[];
}
