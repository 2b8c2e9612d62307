import type { QueuesRecord } from "../../../model/queue/records.ts";
import type { QueueSettings, QueueSpec, QueuesConfig } from "../../../model/queue/spec.ts";
import { Queue } from "../live/queue.ts";

export const DEFAULT_QUEUE = "root.default";

const OPEN_CLUSTER: QueueSpec = { name: "root", queues: [{ name: "default" }] };

export function parentPath(path: string): string {
  return path.slice(0, path.lastIndexOf("."));
}

/** The queues that a configuration lists, by path, parents first. */
export function listedQueues(config: QueuesConfig | null): Map<string, QueueSpec> {
  const specs = new Map<string, QueueSpec>([["root", config?.root ?? OPEN_CLUSTER]]);
  for (const [path, spec] of specs) {
    for (const child of spec.queues ?? []) specs.set(`${path}.${child.name.toLowerCase()}`, child);
  }
  return specs;
}

export function isLeaf(path: string, spec: QueueSpec): boolean {
  return path !== "root" && !spec.parent && !spec.queues?.length;
}

function templateBelow(parent: Queue): QueueSettings {
  return parent.lineage.find((queue) => queue.childTemplate)?.childTemplate ?? {};
}

export class QueueTree {
  readonly root = new Queue("root", null);
  config: QueuesConfig | null = null;
  /** Whether some queue could ever be entitled to take from another. */
  preempts = false;
  /** Its record is to be stored. */
  unsaved = false;
  /** Parents first. */
  private readonly byPath = new Map<string, Queue>([["root", this.root]]);

  get(path: string): Queue | undefined {
    return this.byPath.get(path);
  }

  all(): Iterable<Queue> {
    return this.byPath.values();
  }

  get record(): QueuesRecord {
    const unlisted = [...this.all()].filter((queue) => !queue.listed);
    return {
      config: this.config,
      unlisted: unlisted.map(({ path, leaf, draining, settings }) => ({ path, leaf, draining, settings })),
    };
  }

  /** Makes the tree what the record says. Queues that stay keep their backlogs, but must have their use counted again. */
  configure({ config, unlisted }: QueuesRecord): void {
    const specs = listedQueues(config);
    const kept = new Set([...specs.keys(), ...unlisted.map(({ path }) => path)]);
    for (const queue of [...this.all()]) if (!kept.has(queue.path)) this.remove(queue);
    this.config = config;
    this.preempts = false;
    for (const [path, spec] of specs) {
      const { name: _name, parent: _parent, queues: _queues, childTemplate, ...settings } = spec;
      this.put(path, settings, { leaf: isLeaf(path, spec), listed: true, draining: false, childTemplate });
    }
    for (const { path, leaf, draining, settings } of unlisted) {
      this.put(path, settings, { leaf, listed: false, draining, childTemplate: undefined });
    }
  }

  /** The queue at a path, or else the nearest one above it. */
  nearest(path: string): Queue {
    return this.get(path) ?? this.nearest(parentPath(path));
  }

  /** The leaf at a path, or what it would be if it were made: a submission that is then refused leaves no queue. */
  preview(path: string): Queue {
    const nearest = this.nearest(path);
    if (nearest.path === path) return nearest;
    const queue = new Queue(path, nearest);
    queue.configure(templateBelow(nearest));
    return queue;
  }

  /** Makes a leaf on demand, and any parents that it lacks. */
  create(path: string, leaf = true): Queue {
    const parent = this.get(parentPath(path)) ?? this.create(parentPath(path), false);
    return this.put(path, leaf ? templateBelow(parent) : {}, {
      leaf,
      listed: false,
      draining: false,
      childTemplate: undefined,
    });
  }

  remove(queue: Queue): void {
    queue.parent?.children.delete(queue);
    this.byPath.delete(queue.path);
  }

  private put(
    path: string,
    settings: QueueSettings,
    nature: Pick<Queue, "leaf" | "listed" | "draining" | "childTemplate">,
  ): Queue {
    const queue = this.get(path) ?? new Queue(path, this.get(parentPath(path)) ?? null);
    this.byPath.set(path, Object.assign(queue, nature));
    queue.parent?.children.add(queue);
    queue.configure(settings);
    if (settings.guaranteed && this.config?.preemption !== false) this.preempts = true;
    return queue;
  }
}
