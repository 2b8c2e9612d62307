import type { Watcher } from "../../src/kube/host/host.ts";
import type { Program } from "../engine/machine.ts";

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
    readonly program: Program,
    private readonly watcher: Watcher<Item>,
    private readonly all: () => Item[],
    private readonly shown: (item: Item) => void = () => {},
  ) {
    this.list();
  }

  get isCurrent(): boolean {
    return this.following && this.underWay === 0;
  }

  tell(item: Item, what: "changed" | "deleted"): void {
    if (this.following) this.deliver([item], () => this.watcher[what](item));
  }

  /** Loses what is on its way, and all that happens in the next while. */
  expire(forMs: number): void {
    const { agenda } = this.program.machine.world;
    this.close();
    const { generation } = this;
    this.deliver([], () => this.watcher.interrupted("the watch has expired"));
    agenda.after(forMs, this.program, () => generation === this.generation && this.list());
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
    const { generation, program } = this;
    const { world } = program.machine;
    const { agenda } = world;
    this.underWay++;
    this.lastArrivalMs = Math.max(this.lastArrivalMs, this.stalledUntilMs, agenda.nowMs + world.latencyMs());
    agenda.after(this.lastArrivalMs - agenda.nowMs, program, () => {
      if (generation !== this.generation) return;
      this.underWay--;
      this.shownAtMs = agenda.nowMs;
      show();
      for (const item of items) this.shown(item);
    });
  }
}
