import { expect, test } from "vitest";
import { inParts, jsonPieces, viewsOf } from "../../src/server/api/json-pieces.ts";

async function piecesOf(value: unknown): Promise<string[]> {
  const [pieces, all] = [jsonPieces(value), [] as string[]];
  for (;;) {
    const { done, value: piece } = await pieces.next();
    all.push(piece);
    if (done) return all;
  }
}

const long = `x${'😀"\n'.repeat(100_000)}\ud800`;

test.each([
  ["a long text", long],
  ["a long list", Array.from({ length: 200_000 }, (_, n) => (n % 3 ? n : undefined))],
  ["large and small fields", { a: undefined, b: [1, long, {}, [long], null], '"': { c: long }, d: [] }],
  ["many fields", Object.fromEntries(Array.from({ length: 50_000 }, (_, n) => [`k${n}`, n % 2 ? n : undefined]))],
])("the pieces of %s are short, and together are its JSON", async (_, value) => {
  const pieces = await piecesOf(value);
  expect(pieces.join("") === JSON.stringify(value)).toBe(true);
  expect(Math.max(...pieces.map(({ length }) => length))).toBeLessThan(128 * 1024);
});

test("the parts of a list are made only as pieces are taken", async () => {
  let made = 0;
  async function* parts() {
    while (made++ < 1_000) yield ["x".repeat(10_000)];
  }
  await jsonPieces({ list: inParts(parts()) }).next();
  expect(made).toBeLessThan(10);
  const lists = { none: viewsOf([], String), some: viewsOf([[1], [], [2, 3]], String) };
  expect((await piecesOf(lists)).join("")).toBe('{"none":[],"some":["1","2","3"]}');
});
