import fc from "fast-check";
import { expect, test } from "vitest";
import { countIndices, formatRanges, IndexMap, type IndexRange, parseRanges } from "../../src/model/base/ranges.ts";
import { expectValueOrRefusal, SEEDED, textFrom } from "./properties.ts";

const anyRanges = fc.array(
  fc.tuple(fc.nat(60), fc.nat(25), fc.integer({ min: 1, max: 5 })).map(([a, n, step]): IndexRange => [a, a + n, step]),
  { minLength: 1, maxLength: 5 },
);

function spelledOut(ranges: IndexRange[]) {
  const indices: number[] = [];
  for (const [first, last, step] of ranges) for (let n = first; n <= last; n += step) indices.push(n);
  return indices;
}

const distinct = (ranges: IndexRange[]) => [...new Set(spelledOut(ranges))].sort((a, b) => a - b);

test("ranges in any order, overlapping or not, name each index once, ascending", () => {
  const property = fc.property(anyRanges, (written) => {
    const ranges = parseRanges(formatRanges(written));
    expect(spelledOut(ranges)).toEqual(distinct(written));
    expect(countIndices(ranges)).toBe(distinct(written).length);
    expect(parseRanges(formatRanges(ranges))).toEqual(ranges);
  });
  fc.assert(property, SEEDED);
});

test("positions and indices convert as in a plain list", () => {
  const property = fc.property(anyRanges, anyRanges, fc.nat(90), (written, chosen, probe) => {
    const indices = distinct(written);
    const map = new IndexMap(parseRanges(formatRanges(written)));
    expect(indices.map((_, position) => map.indexAt(position))).toEqual(indices);
    expect(map.positionOf(probe) ?? -1).toBe(indices.indexOf(probe));
    expect([...map.positionsIn(parseRanges(formatRanges(chosen)))]).toEqual(
      distinct(chosen)
        .map((index) => indices.indexOf(index))
        .filter((position) => position >= 0),
    );
  });
  fc.assert(property, SEEDED);
});

test("any text is a number of tasks or a refusal", () => {
  const texts = textFrom("0", "1", "7", "9999999", "-", ":", ",", " ", ".");
  expectValueOrRefusal(texts, (text) => countIndices(parseRanges(text)));
});

test.each([
  ["5-1", "runs backwards"],
  ["1-9:0", "step of 0"],
  ["1,", "not a range"],
  ["0-10000000", "at most 10000000"],
])("%s is refused", (text, reason) => expect(() => parseRanges(text)).toThrow(reason));
