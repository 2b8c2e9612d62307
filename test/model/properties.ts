import fc from "fast-check";
import { expect } from "vitest";
import { InputError } from "../../src/model/base/refusal.ts";

export const SEEDED = { seed: 20_270_105, numRuns: 500 };

/** Text near a grammar, which random characters would never reach. */
export function textFrom(...pieces: string[]) {
  return fc.array(fc.constantFrom(...pieces), { maxLength: 6 }).map((chosen) => chosen.join(""));
}

export function expectValueOrRefusal(texts: fc.Arbitrary<string>, parse: (text: string) => number) {
  const outcomes = new Set<string>();
  const property = fc.property(fc.oneof(texts, fc.string({ unit: "binary" })), (text) => {
    let value: number;
    try {
      value = parse(text);
    } catch (error) {
      expect(error).toBeInstanceOf(InputError);
      outcomes.add("refusal");
      return;
    }
    expect(value).toSatisfy(Number.isSafeInteger);
    outcomes.add("value");
  });
  fc.assert(property, { ...SEEDED, numRuns: 2000 });
  expect(outcomes).toEqual(new Set(["value", "refusal"]));
}
