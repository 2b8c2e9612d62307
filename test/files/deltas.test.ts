import { createCipheriv } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { averageChunkBytes, Chunker } from "../../src/platform/bundles/chunks.ts";
import { applyDelta, encodeDelta, planDelta, type Step } from "../../src/platform/bundles/delta.ts";

const MIB = 2 ** 20;
const noise = (seed: number, bytes = MIB) =>
  createCipheriv("aes-128-ctr", Buffer.alloc(16, seed), Buffer.alloc(16)).update(Buffer.alloc(bytes));
const [a, b, c, small] = [noise(1), noise(2), noise(3), noise(4, 100_000)];
const [zeros, line] = [Buffer.alloc(2 * MIB), Buffer.from("one more line\n")];

function chunksOf(bytes: Buffer, pieceBytes = 65_536) {
  const chunker = new Chunker(averageChunkBytes(bytes.length));
  for (let at = 0; at < bytes.length; at += pieceBytes) chunker.add(bytes.subarray(at, at + pieceBytes));
  return chunker.finish();
}

test("chunks do not depend on how the stream is cut", () => {
  const bytes = Buffer.concat([a, zeros, b]);
  for (const pieceBytes of [999, bytes.length]) expect(chunksOf(bytes, pieceBytes)).toEqual(chunksOf(bytes));
});

test.each<[string, Buffer[], Buffer[], number]>([
  ["no change", [a, b], [a, b], 18],
  ["an insertion", [a, b], [a, line, b], 100_000],
  ["a removal", [a, b, c], [a, c], 100_000],
  ["a move to the front", [a, b, small], [small, a, b], 250_000],
  ["an insertion before zeros", [a, zeros, b], [a, line, zeros, b], 300_000],
  ["a second copy", [a, small, b], [small, a, small, b], 350_000],
  ["nothing in common", [a], [b], MIB + 18],
])("a delta for %s is short, and makes the new bytes", async (_, before, after, mostBytes) => {
  const [base, bundle] = [Buffer.concat(before), Buffer.concat(after)];
  const delta = await buffer(encodeDelta(planDelta(chunksOf(base), chunksOf(bundle)), Readable.from([bundle])));
  expect(delta.length).toBeLessThanOrEqual(mostBytes);
  const made = await buffer(applyDelta(Readable.from([base]), Readable.from([delta]), bundle.length));
  expect(made.equals(bundle)).toBe(true);
});

test.each<[Step[], RegExp]>([
  [[{ skip: 5, copy: 10, insert: 0 }], /past the end of its base/],
  [[{ skip: 0, copy: 5, insert: 0 }], /cut short/],
  [[{ skip: 0, copy: 5, insert: 6 }], /more than 10 bytes/],
  [Array(2).fill({ skip: 0, copy: 10, insert: 0 }), /goes on after/],
])("the delta %j is refused", async (steps, message) => {
  const delta = encodeDelta(steps, Readable.from([a]));
  await expect(buffer(applyDelta(Readable.from([Buffer.alloc(10)]), delta, 10))).rejects.toThrow(message);
});

test("the largest bundle has a short list of chunks, and a growing one keeps its size of chunk", () => {
  expect(2 ** 42 / averageChunkBytes(2 ** 42)).toBe(65_536);
  expect(averageChunkBytes(2 ** 30 + 1, averageChunkBytes(2 ** 30))).toBe(averageChunkBytes(2 ** 30));
});
