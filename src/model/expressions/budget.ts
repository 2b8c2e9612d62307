import { InputError } from "../refusal.ts";

/** Evaluation runs inside the core, so it is bounded by work done, which is the same on every machine, not by time. */
export const BOUNDS = { steps: 1_000_000, depth: 100, characters: 4 * 1024 * 1024 } as const;

const CHARACTERS_PER_STEP = 32;

let stepsLeft = Number.POSITIVE_INFINITY;

export function fail(problem: string): never {
  throw new InputError(problem);
}

export function spend(steps: number): void {
  stepsLeft -= steps;
  if (!(stepsLeft >= 0)) fail("it takes too much work to evaluate");
}

/** Call it before making a string of that length. */
export function spendOnText(length: number): void {
  if (length > BOUNDS.characters) fail(`it makes a text of more than ${BOUNDS.characters} characters`);
  spend(length / CHARACTERS_PER_STEP);
}

export function deeper(depth: number): number {
  return depth < BOUNDS.depth ? depth + 1 : fail("it is nested too deeply");
}

/** Gives `work` a budget of its own. A scope may render more text while it is being read. */
export function metered<T>(work: () => T): T {
  const outer = stepsLeft;
  stepsLeft = BOUNDS.steps;
  try {
    return work();
  } finally {
    stepsLeft = outer;
  }
}

/** Remembers what `make` gave, and forgets it all when the keys come to `characters`. */
export function cached<T>(characters: number, make: (key: string) => T): (key: string) => T {
  const made = new Map<string, T>();
  let held = 0;
  return (key) => {
    let value = made.get(key);
    if (value !== undefined) return value;
    value = make(key);
    held += key.length;
    if (held > characters) {
      made.clear();
      held = key.length;
    }
    made.set(key, value);
    return value;
  };
}
