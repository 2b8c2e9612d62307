import { burn, PRICES } from "../../../model/base/fuel.ts";
import type { AttemptId, ConnectionId } from "../../../model/base/ids.ts";
import { LIMITS } from "../../../model/base/limits.ts";
import { covers, GPUS, MILLI_CPUS, PODS, type Resources, sum } from "../../../model/base/resources.ts";
import { inBlocks } from "../../../model/fleet/blocks.ts";
import { fixedPorts, type GpuFilter, type Shape } from "../../../model/job/definition.ts";
import { ANYWHERE, meetsAffinities, untolerated } from "../../../model/kube/rules.ts";
import { admits } from "../../../model/node/access.ts";
import type { Gpu, NodeRecord } from "../../../model/node/node.ts";
import type { Outlook } from "../../allocation/windows.ts";
import type { Neighbours } from "../../kinds/pod/neighbours.ts";
import type { Pod } from "../../kinds/pod/pod.ts";
import type { Retained } from "../../lifecycle/retained.ts";
import type { Attempt } from "./job.ts";
import type { Reservation } from "./reservation.ts";

function words(text: string): string[] {
  return text.toLowerCase().match(/[a-z0-9]+/g) ?? [];
}

/** By whole words, spaced or not: `RTX4090` is a "GeForce RTX 4090", but `A10` is no "NVIDIA A100-SXM4-80GB". */
function isModel(actual: string, wanted: string): boolean {
  const parts = words(actual);
  const joined = words(wanted).join("");
  return parts.some((_, from) => parts.some((_, to) => to >= from && parts.slice(from, to + 1).join("") === joined));
}

function passes(gpu: Gpu, { models, memoryBytes, vendor }: GpuFilter): boolean {
  // A "24GB" card reports a little less than 24 GiB.
  if (memoryBytes !== null && (gpu.memoryBytes ?? 0) < memoryBytes * 0.92) return false;
  if (vendor !== null && gpu.vendor !== null && gpu.vendor.toLowerCase() !== vendor.toLowerCase()) return false;
  return models === null || models.some((model) => gpu.model !== null && isModel(gpu.model, model));
}

export const UNCLAIMED = { fromMs: Number.POSITIVE_INFINITY, untilMs: Number.POSITIVE_INFINITY };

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
  /** Capacity less what its attempts have booked, and less `foreign`. */
  free: Record<string, number>;
  readonly busyGpus = new Set<string>();
  readonly busyPorts = new Set<number>();
  /** When it last had an attempt, or joined. */
  busyAtMs = 0;
  /** What is set aside for jobs that preemption is making room for. */
  readonly pinned: Record<string, number> = {};
  readonly reservations = new Set<Reservation>();
  /** The first window, open or to come, in which one of them has all of it. */
  claimed = UNCLAIMED;
  /** Null once its reservations have changed. */
  outlook: Outlook | null = null;
  /** As `Vacancies` last filed it. */
  level = -1;
  spareMilliCpus = 0;
  spareMemory = 0;
  /** Some of its attempts may have a `stopBy`. */
  clearing = true;

  /** For a node of Kubernetes: the pods bound to it, and what they take that no attempt has booked. */
  neighbours: Neighbours | null = null;
  readonly tenants = new Set<Pod>();
  readonly foreign: Record<string, number> = {};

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
  get staple(): string {
    return this.neighbours ? PODS : MILLI_CPUS;
  }

  /** What is free and not set aside. */
  get available(): Resources {
    return this.pinned[this.staple] ? sum(this.free, this.pinned, -1) : this.free;
  }

  hasLabels(labels: Record<string, string> | undefined): boolean {
    for (const key in labels) if (this.record.info.labels[key] !== labels[key]) return false;
    return true;
  }

  /** What a task of this shape takes here. */
  bookingFor({ resources, exclusive, pod }: Shape): Resources {
    const { blocks, kube } = this.record.info;
    if (kube && !pod) return { ...resources, [PODS]: 1 };
    if (exclusive) return this.capacity;
    return blocks ? inBlocks(resources, this.capacity, blocks) : resources;
  }

  /** Whether it is the kind of node that the shape asks for, whatever its size. */
  matches({ labels, fleets, container, pod, portable, access }: Shape): boolean {
    burn(PRICES.look);
    const { runtime, fleet = "", kube, labels: own } = this.record.info;
    if (!this.hasLabels(labels) || (fleets && !fleets.includes(fleet))) return false;
    if (!kube) return !pod && (!container || runtime !== undefined) && admits(this.record, access);
    const siting = pod ?? (portable && kube.jobPresence && ANYWHERE);
    return !!siting && !untolerated(siting, kube.taints) && meetsAffinities(siting, this.name, own);
  }

  /** Whether it could take the shape if it were empty. */
  suits(shape: Shape): boolean {
    return covers(this.capacity, shape.resources) && this.matches(shape) && this.hasGpus(shape);
  }

  /** Whether the shape fits in `room` now. */
  hasRoom(shape: Shape, room: Resources = this.available): boolean {
    if (!covers(room, shape.resources) || !this.matches(shape)) return false;
    const booking = this.bookingFor(shape);
    return (
      (booking === shape.resources || covers(room, booking)) &&
      this.hasPorts(shape) &&
      this.hasGpus(shape, this.busyGpus)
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

  gpusFor({ gpu: filter }: Shape, busy?: ReadonlySet<string>): Gpu[] {
    return this.record.info.gpus.filter((gpu) => !busy?.has(gpu.id) && (!filter || passes(gpu, filter)));
  }

  hasGpus(shape: Shape, busy?: ReadonlySet<string>): boolean {
    const wanted = shape.resources[GPUS] ?? 0;
    return wanted === 0 || this.gpusFor(shape, busy).length >= wanted;
  }
}
