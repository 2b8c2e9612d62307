import { expect, test } from "vitest";
import { idsAfterRestore, issuedIds } from "../../src/model/records/issued-ids.ts";

const BACKUP = { incarnation: "first", lastJob: 40, lastAttempt: 50, lastReservation: 2, lastSeq: 99, nowMs: 0 };
const FLEETS = [{ created: 3 }, { created: 7 }];

test("ids skip a gap, and then up to a quarter of the room that is left", () => {
  expect(idsAfterRestore(BACKUP, FLEETS, 0)).toEqual({
    job: 1_000_040,
    attempt: 1_000_000_050,
    reservation: 1_000_002,
    instance: 1_000_007,
  });
  expect(idsAfterRestore(BACKUP, FLEETS, 1).job).toBe(250_750_030);
});

test("ids clear those of a replaced store, also of one that was restored and never started", () => {
  const replaced = { job: 3e8, attempt: 3e12, reservation: 4e8, instance: 5e8 };
  expect(issuedIds({ ...BACKUP, replaced }, FLEETS)).toEqual(replaced);
  expect(idsAfterRestore({ ...BACKUP, replaced }, FLEETS, 1)).toEqual({
    job: 301e6,
    attempt: 3001e9,
    reservation: 401e6,
    instance: 501e6,
  });
});

test("at worst, job ids keep to nine digits through 19 restores that each follow on the last", () => {
  let lastJob = 0;
  for (let n = 0; n < 19; n++) lastJob = idsAfterRestore({ ...BACKUP, lastJob }, [], 1).job;
  expect(lastJob).toBeLessThan(1e9);
});
