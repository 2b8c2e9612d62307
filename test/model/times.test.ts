import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseTime } from "../../src/model/base/times.ts";
import { occurrences } from "../../src/model/schedule/occurrences.ts";
import { expectValueOrRefusal, SEEDED, textFrom } from "./properties.ts";

const NOW = Date.parse("2027-01-01T12:00:00Z");
const STOCKHOLM = "Europe/Stockholm";
const iso = (ms: number) => new Date(ms).toISOString().replace(":00.000Z", "Z");
const instants = fc.integer({ min: 0, max: Date.parse("2100-01-01") });
const zones = fc.constantFrom("UTC", STOCKHOLM, "America/St_Johns", "Australia/Lord_Howe", "Pacific/Apia");

describe("times", () => {
  test.each([
    ["now", "2027-01-01T12:00Z"],
    ["+2m", "2027-01-01T12:02Z"],
    ["now+1h", "2027-01-01T13:00Z"],
    ["-1d", "2026-12-31T12:00Z"],
    ["2027-01-05 09:00", "2027-01-05T08:00Z"],
    ["2027-07-05 9:00", "2027-07-05T07:00Z"],
    ["2027-01-05", "2027-01-04T23:00Z"],
    ["2027-01-05T09:00:00-03:30", "2027-01-05T12:30Z"],
    ["2028-02-29T09:00Z", "2028-02-29T09:00Z"],
  ])("%s is %s", (text, expected) => expect(iso(parseTime(text, NOW, STOCKHOLM))).toBe(expected));

  test.each([
    ["2027-02-29 09:00", "does not exist"],
    ["2027-04-31", "does not exist"],
    ["2027-13-01", "does not exist"],
    ["2027-01-05 24:30", "does not exist"],
    ["2027-03-28 02:30", "the clocks skip it"],
    ["2027-10-31 02:30", "write 2027-10-31T00:30:00.000Z or 2027-10-31T01:30:00.000Z"],
    ["01/05/2027", "not a time"],
    ["1800000000", "not a time"],
    ["+5", "has no unit"],
  ])("%s is refused", (text, reason) => expect(() => parseTime(text, NOW, STOCKHOLM)).toThrow(reason));

  test("an instant in ISO 8601 is itself in every zone", () => {
    const property = fc.property(instants, zones, (ms, zone) => parseTime(new Date(ms).toISOString(), 0, zone) === ms);
    fc.assert(property, SEEDED);
  });

  test("what a zone's clocks show reads back as that instant, or is refused naming it", () => {
    const property = fc.property(instants, zones, (anyMs, timeZone) => {
      const ms = anyMs - (anyMs % 1000);
      let read: string;
      try {
        read = new Date(parseTime(new Date(ms).toLocaleString("sv", { timeZone }), 0, timeZone)).toISOString();
      } catch (error) {
        read = (error as Error).message;
      }
      expect(read).toContain(new Date(ms).toISOString());
    });
    fc.assert(property, SEEDED);
  });

  test("any text is an instant or a refusal", () => {
    const texts = textFrom("2027-01-05", "2027-02-30", "T", " ", "09:00", "25:61", ":00", "Z", "+", "now", "1h");
    expectValueOrRefusal(texts, (text) => parseTime(text, NOW, STOCKHOLM));
  });
});

describe("occurrences", () => {
  const between = (cron: string, from: string, until: string, timeZone = STOCKHOLM) =>
    occurrences({ cron, timeZone, until }, Date.parse(from)).map(iso);

  test("both ends count", () => {
    expect(between("0 9 * * tue", "2027-01-05T08:00Z", "2027-01-12T08:00Z")).toEqual([
      "2027-01-05T08:00Z",
      "2027-01-12T08:00Z",
    ]);
  });

  test("skipped local times come once, as the gap ends", () => {
    expect(between("0,30 2 * * *", "2027-03-28T01:00Z", "2027-03-29T00:00Z")).toEqual([
      "2027-03-28T01:00Z",
      "2027-03-29T00:00Z",
    ]);
  });

  test("a repeated local time comes once, also when asked between its two passes", () => {
    expect(between("30 2 * * *", "2027-10-31T00:00Z", "2027-11-01T02:00Z")).toEqual([
      "2027-10-31T00:30Z",
      "2027-11-01T01:30Z",
    ]);
    expect(between("30 2 * * *", "2027-10-31T01:10Z", "2027-11-01T02:00Z")).toEqual(["2027-11-01T01:30Z"]);
  });

  test("a daily schedule comes once on each day of a year, at any time of day", () => {
    const property = fc.property(fc.nat(59), fc.nat(3), zones, (minute, hour, timeZone) => {
      const until = new Date(parseTime("2027-12-31 23:59", 0, timeZone)).toISOString();
      const from = parseTime("2027-01-01", 0, timeZone);
      const format = new Intl.DateTimeFormat("sv", { timeZone });
      const days = occurrences({ cron: `${minute} ${hour} * * *`, timeZone, until }, from).map(format.format);
      expect([days.length, new Set(days).size]).toEqual([365, 365]);
    });
    fc.assert(property, { ...SEEDED, numRuns: 25 });
  });

  test.each([
    ["* * * * *", STOCKHOLM, "more than 1000 times"],
    ["0 0 30 2 *", STOCKHOLM, "never matches"],
    ["0 0 9 * * *", STOCKHOLM, "not a cron schedule"],
    ["61 * * * *", STOCKHOLM, "not a cron schedule"],
    ["2027-06-01T09:00:00", STOCKHOLM, "not a cron schedule"],
    ["@daily", "Mars/Olympus", "not a time zone"],
  ])("%s in %s is refused", (cron, zone, reason) => {
    expect(() => between(cron, "2027-01-01T00:00Z", "2029-01-01T00:00Z", zone)).toThrow(reason);
  });
});
