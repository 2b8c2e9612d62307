import { createHash } from "node:crypto";

/** Choices that follow from a seed. Each user has a stream of its own, as real processes interleave as they please. */
export class Dice {
  private rolls = 0;

  constructor(
    private readonly seed: number,
    private readonly stream: string,
  ) {}

  /** A whole number, with both ends included. */
  between(least: number, most: number): number {
    const digest = createHash("sha256")
      .update(`${this.seed} ${this.stream} ${this.rolls++}`)
      .digest();
    return least + (digest.readUInt32BE() % (most - least + 1));
  }

  pick<T>(options: readonly T[]): T {
    return options[this.between(0, options.length - 1)] as T;
  }

  shuffled<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.flatMap(() => left.splice(this.between(0, left.length - 1), 1));
  }
}
