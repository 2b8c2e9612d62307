import { burn, freeOfCharge } from "../base/fuel.ts";
import { fail } from "../base/refusal.ts";

/** Evaluation runs inside the core, so it is bounded by fuel, which is the same on every machine, not by time. */
export const BOUNDS = { fuel: 1_000_000, fuelPerStep: 2_000_000, depth: 100, characters: 4 * 1024 * 1024 } as const;

const CHARACTERS_PER_UNIT = 32;

/** What is left to the text that is being evaluated, and to all the texts of a step. */
const left = { text: Number.POSITIVE_INFINITY, step: Number.POSITIVE_INFINITY };

let paidFor: Set<string> | undefined;

export function spend(fuel: number): void {
  left.text -= fuel;
  left.step -= fuel;
  if (!(left.text >= 0)) fail("it takes too much work to evaluate");
  if (!(left.step >= 0)) fail("the step's expressions together take too much work to evaluate");
  burn(fuel);
}

/** For what is made once and then remembered, while one text is evaluated. */
export function spendOnce(key: string, priceOf: (key: string) => number): void {
  paidFor ??= new Set();
  if (!paidFor.has(key)) spend(priceOf(key));
  paidFor.add(key);
}

/** Call it before making a string of that length. */
export function spendOnText(length: number): void {
  if (length > BOUNDS.characters) fail(`it makes a text of more than ${BOUNDS.characters} characters`);
  spend(length / CHARACTERS_PER_UNIT);
}

export function deeper(depth: number): number {
  return depth < BOUNDS.depth ? depth + 1 : fail("it is nested too deeply");
}

function within<T>(budget: keyof typeof left, fuel: number, work: () => T): T {
  const outer = left[budget];
  left[budget] = fuel;
  try {
    return work();
  } finally {
    left[budget] = outer;
  }
}

/** Gives the evaluation of one text a budget of its own. */
export function metered<T>(work: () => T): T {
  const outer = paidFor;
  paidFor = undefined;
  try {
    return within("text", BOUNDS.fuel, work);
  } finally {
    paidFor = outer;
  }
}

/** Gives all the texts that `work` evaluates for one step a common budget. */
export function meteredStep<T>(work: () => T): T {
  return within("step", BOUNDS.fuelPerStep, work);
}

/**
 * Remembers what `make` gave, and forgets it all when the keys come to `characters`. No decision may depend on what
 * happens to be remembered, so `make` burns no fuel, and callers pay for each use.
 */
export function cached<T>(characters: number, make: (key: string) => T): (key: string) => T {
  const made = new Map<string, T>();
  let held = 0;
  return (key) => {
    let value = made.get(key);
    if (value !== undefined) return value;
    value = freeOfCharge(() => within("step", Number.POSITIVE_INFINITY, () => make(key)));
    held += key.length;
    if (held > characters) {
      made.clear();
      held = key.length;
    }
    made.set(key, value);
    return value;
  };
}
