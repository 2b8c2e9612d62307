/** The only source of chance in a run (mulberry32), so that one number reproduces it. */
export class Random {
  private state: number;

  constructor(seed: number) {
    // Scrambled, or neighbouring seeds would begin alike.
    this.state = Math.imul(seed ^ (seed >>> 15) ^ 0x9e3779b9, 0x85ebca6b);
  }

  /** From 0 up to, but not including, 1. */
  next(): number {
    this.state = (this.state + 0x6d2b79f5) | 0;
    let bits = Math.imul(this.state ^ (this.state >>> 15), this.state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  }

  /** Both ends included. */
  int(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  /** The value with this probability, and otherwise nothing. */
  maybe<T>(probability: number, value: T): T | undefined {
    return this.chance(probability) ? value : undefined;
  }

  /** The gap between independent events that come at this mean interval. */
  gap(mean: number): number {
    return Math.round(-mean * Math.log(1 - this.next()));
  }

  oneOf<T>(first: T, ...others: T[]): T {
    return [first, ...others][this.int(0, others.length)] as T;
  }

  pick<T>(items: Iterable<T>): T | undefined {
    const list = [...items];
    return list[this.int(0, list.length - 1)];
  }

  shuffled<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.flatMap(() => left.splice(this.int(0, left.length - 1), 1));
  }

  weighted<Name extends string>(weights: Partial<Record<Name, number>>): Name | undefined {
    let left = 0;
    for (const name in weights) left += weights[name] as number;
    left *= this.next();
    for (const name in weights) {
      left -= weights[name] as number;
      if (left < 0) return name;
    }
    return undefined;
  }
}
