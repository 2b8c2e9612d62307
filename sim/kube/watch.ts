import type { Watcher } from "../../src/kube/host/host.ts";
import type { Process } from "../engine/machine.ts";

/** One watch of one kind. It may fall behind, or miss changes and list again, but never shows them out of order. */
export class Watch<Item> {
  stalledUntilMs = 0;
  /** When it last showed anything. */
  shownAtMs = 0;
  private following = false;
  private generation = 0;
  private lastArrivalMs = 0;
  private underWay = 0;

  constructor(
    readonly process: Process,
    private readonly watcher: Watcher<Item>,
    private readonly all: () => Item[],
    private readonly shown: (item: Item) => void = () => {},
  ) {
    this.list();
  }

  get isCurrent(): boolean {
    return this.following && this.underWay === 0;
  }

  notify(item: Item, what: "changed" | "deleted"): void {
    if (this.following) this.deliver([item], () => this.watcher[what](item));
  }

  /** Loses what is on its way, and all that happens in the next while. */
  expire(forMs: number): void {
    const { clock } = this.process.machine.world;
    this.close();
    const { generation } = this;
    this.deliver([], () => this.watcher.interrupted("the watch has expired"));
    clock.after(forMs, this.process, () => generation === this.generation && this.list());
  }

  close(): void {
    this.following = false;
    this.generation++;
    this.underWay = 0;
  }

  private list(): void {
    const items = this.all();
    this.following = true;
    this.deliver(items, () => this.watcher.listed(items));
  }

  private deliver(items: Item[], show: () => void): void {
    const { generation, process } = this;
    const { world } = process.machine;
    const { clock } = world;
    this.underWay++;
    this.lastArrivalMs = Math.max(this.lastArrivalMs, this.stalledUntilMs, clock.nowMs + world.latencyMs());
    clock.after(this.lastArrivalMs - clock.nowMs, process, () => {
      if (generation !== this.generation) return;
      this.underWay--;
      this.shownAtMs = clock.nowMs;
      show();
      for (const item of items) this.shown(item);
    });
  }
}
