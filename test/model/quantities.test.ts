import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { LIMITS } from "../../src/model/base/limits.ts";
import { formatDuration, formatSize, parseDuration, parseSize } from "../../src/model/base/quantities.ts";
import { expectValueOrRefusal, SEEDED, textFrom } from "./properties.ts";

describe("durations", () => {
  test.each([
    ["90s", 90_000],
    ["250ms", 250],
    ["1h30m", 5_400_000],
    ["1h 30m", 5_400_000],
    ["1.5h", 5_400_000],
    ["1:30:00", 5_400_000],
    ["2d", 172_800_000],
    ["1w", 604_800_000],
    ["1-12:00:00", 129_600_000],
    ["1m1ms", 60_001],
    ["0", 0],
  ])("%s is %d ms", (text, ms) => expect(parseDuration(text)).toBe(ms));

  test.each([
    ["90", "write 90s, 90m or 90h"],
    ["1:30", "write 1h30m or 1m30s"],
    ["1h30", "not a duration"],
    ["1M", "not a duration"],
    ["1m1h", "not a duration"],
    ["1:60:00", "not a duration"],
    ["-5s", "not a duration"],
    ["", "not a duration"],
    ["0.1ms", "shorter than a millisecond"],
    ["36501d", "limit of 100 years"],
  ])("%j is refused", (text, reason) => expect(() => parseDuration(text)).toThrow(reason));

  test("the clock form and the form with units agree", () => {
    const two = (n: number) => `${n}`.padStart(2, "0");
    const property = fc.property(fc.nat(9999), fc.nat(59), fc.nat(59), (h, m, s) => {
      expect(parseDuration(`${h}h${m}m${s}s`)).toBe(((h * 60 + m) * 60 + s) * 1000);
      expect(parseDuration(`${h}:${two(m)}:${two(s)}`)).toBe(((h * 60 + m) * 60 + s) * 1000);
    });
    fc.assert(property, SEEDED);
  });

  test("a formatted duration reads back, less parts of a second from a minute on", () => {
    const property = fc.property(fc.oneof(fc.nat(70_000), fc.integer({ min: 0, max: LIMITS.durationMs })), (ms) => {
      expect(parseDuration(formatDuration(ms))).toBe(ms < 60_000 ? ms : ms - (ms % 1000));
    });
    fc.assert(property, SEEDED);
  });

  test("any text is a whole number of milliseconds or a refusal", () => {
    expectValueOrRefusal(textFrom("0", "1", "59", ".", ":", "-", " ", "ms", "s", "m", "h", "d", "e9"), parseDuration);
  });
});

describe("sizes", () => {
  test("every spelling of a unit is in steps of 1024", () => {
    const ending = fc.constantFrom("", "B", "b", "iB", "IB", "i");
    const property = fc.property(fc.nat(1024), fc.nat(3), ending, fc.boolean(), (amount, step, tail, upper) => {
      expect(parseSize(`${amount}${(upper ? "KMGT" : "kmgt")[step]}${tail}`)).toBe(amount * 1024 ** (step + 1));
    });
    fc.assert(property, SEEDED);
  });

  test.each([
    ["512", "write 512M or 512G"],
    ["1,5G", "not a size"],
    ["-1G", "not a size"],
    ["4GBs", "not a size"],
    ["2P", "limit of 1PiB"],
  ])("%j is refused", (text, reason) => expect(() => parseSize(text)).toThrow(reason));

  test("a formatted size reads back to within its two decimals", () => {
    expect([0, 1023, 1536, 2 ** 32].map(formatSize)).toEqual(["0B", "1023B", "1.5KiB", "4GiB"]);
    const property = fc.property(fc.integer({ min: 0, max: 2 ** 50 }), (bytes) => {
      expect(Math.abs(parseSize(formatSize(bytes)) - bytes)).toBeLessThanOrEqual(bytes * 0.005 + 1);
    });
    fc.assert(property, SEEDED);
  });

  test("any text is a whole number of bytes or a refusal", () => {
    expectValueOrRefusal(textFrom("0", "1", "512", ".", " ", "-", "k", "G", "i", "B", "e9"), parseSize);
  });
});
