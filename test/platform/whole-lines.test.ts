import fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { LONGEST_LINE_BYTES, WholeLines } from "../../src/platform/streams/whole-lines.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function writer() {
  const written: string[] = [];
  const lines = new WholeLines((bytes) => written.push(bytes.toString()));
  const add = (...pieces: string[]) => {
    for (const piece of pieces) lines.add(Buffer.from(piece));
  };
  return { written, add };
}

test("a line that comes in pieces is written at once", () => {
  const { written, add } = writer();
  add("one", "\n", "two\r", "\nthr", "ee\nfour\nfi");
  expect(written).toEqual(["one\n", "two\r\n", "three\nfour\n"]);
});

test("a progress bar and an endless line are not held, and a prompt or a row of dots not for long", () => {
  const { written, add } = writer();
  add("\r10%", "x".repeat(LONGEST_LINE_BYTES + 1), "Name? ");
  expect(written.map(({ length }) => length)).toEqual([4, LONGEST_LINE_BYTES + 1]);
  for (let second = 0; second < 3; second++) {
    vi.advanceTimersByTime(1_001);
    add(".");
  }
  expect(written.slice(2)).toEqual(["Name? ."]);
});

test("a line that a full buffer has cut waits for its rest, however long that takes", () => {
  const { written, add } = writer();
  add(`${"x".repeat(4092)}\ncut`);
  vi.runAllTimers();
  add(" short\n");
  expect(written.slice(1)).toEqual(["cut short\n"]);
});

test("any bytes pass unchanged", () => {
  const byte = fc.oneof(fc.constantFrom(10, 13), fc.nat(255));
  fc.assert(
    fc.property(fc.array(fc.array(byte)), (pieces) => {
      const written: number[] = [];
      const lines = new WholeLines((bytes) => written.push(...bytes));
      for (const piece of pieces) lines.add(Buffer.from(piece));
      lines.flush();
      expect(written).toEqual(pieces.flat());
    }),
  );
});
