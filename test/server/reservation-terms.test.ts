import { expect, test } from "vitest";
import { toChangedTerms, toTerms } from "../../src/server/routes/reservation-terms.ts";

const day = (date: number, time = "09:00") => Date.parse(`2030-01-0${date}T${time}Z`);
const repeat = { cron: "0 9 * * *", timeZone: "UTC", until: "2030-01-03T12:00:00Z" };
const spec = { start: "now", durationMs: 3 * 3_600_000, nodes: 1, repeat };
const open = { state: "active", startsMs: [day(1), day(2), day(3)], durationMs: spec.durationMs, repeat };
const nowMs = day(1, "10:00");

test.each(["now", "2029-12-01T00:00:00Z"])("a series from %s that is applied again keeps its open window", (start) => {
  expect(toTerms({ ...spec, start }, nowMs, open).openings).toEqual(open.startsMs);
  expect(toTerms({ ...spec, start }, nowMs).openings).toEqual([day(2), day(3)]);
});

test("a series that is given a later start gives up its open window", () => {
  expect(toTerms({ ...spec, start: "2030-01-02T12:00:00Z" }, nowMs, open).openings).toEqual([day(3)]);
});

test("a series may end with the window that is open", () => {
  const shorter = { ...repeat, until: "2030-01-01T10:00:00Z" };
  expect(toChangedTerms({ repeat: shorter }, open, nowMs).openings).toEqual([day(1)]);
  expect(toTerms({ ...spec, repeat: shorter }, nowMs, open).openings).toEqual([day(1)]);
});
