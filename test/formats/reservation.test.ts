import { expect, test } from "vitest";
import { refusal, specOf } from "./read.ts";

const reservation = (fields: string) => `type: reservation\nname: r\n${fields.replaceAll("; ", "\n")}`;

test.each<[string, object]>([
  [
    "start: 2027-01-05 09:00; duration: 2h; nodes: 2; users: a, b; groups: [g]; remove_on_idle: true",
    {
      start: "2027-01-05T08:00:00.000Z",
      durationMs: 7_200_000,
      nodes: 2,
      users: ["a", "b"],
      groups: ["g"],
      removeOnIdle: true,
    },
  ],
  [
    "start: earliest; duration: 1m; cpus: 4; gpus: 1; memory: 1G",
    { start: "earliest", durationMs: 60_000, cpus: 4, gpus: 1, memory: 2 ** 30 },
  ],
  [
    "start: now; end: 2027-01-01 13:00; time_zone: UTC; all_nodes: true; maintenance: true",
    { start: "now", durationMs: 3_600_000, allNodes: true, maintenance: true },
  ],
])("%s", (fields, expected) => expect(specOf(reservation(fields))).toEqual({ name: "r", ...expected }));

test.each([
  "repeat: 0 9 * * tue; until: 2027-02-01; time_zone: Asia/Tokyo",
  "repeat: {cron: 0 9 * * tue, until: 2027-02-01, time_zone: Asia/Tokyo}",
])("%s", (fields) => {
  expect(specOf(reservation(`start: now; duration: 1h; hosts: [n1]; ${fields}`)).repeat).toEqual({
    cron: "0 9 * * tue",
    timeZone: "Asia/Tokyo",
    until: "2027-01-31T15:00:00.000Z",
  });
});

test.each([
  ["duration: 1h; nodes: 1", ":1: a reservation needs a start"],
  ["start: 2027-02-30; duration: 1h; nodes: 1", ":3: start: 2027-02-30 does not exist"],
  ["start: now; duration: 60; nodes: 1", ":4: duration: the duration 60 has no unit"],
  ["start: +1h; end: now; nodes: 1", ":4: end: must come after the start"],
  ["start: now; duration: 1h", "say what to reserve"],
  ["start: now; duration: 1h; nodes: 1; hosts: a", ":6: hosts: nodes on line 5 already"],
  ["start: now; duration: 1h; nodes: 1; gpus: 1", ":6: gpus: goes with cpus"],
  ["start: now; duration: 1h; hosts:;   - a;   - b c", ":7: hosts: must be letters"],
  ["start: now; duration: 1h; nodes: 1; repeat: 0 9 * * *", ":6: repeat: needs until"],
  ["start: now; duration: 1h; nodes: 1; repeat: 0 25 * * *; until: +7d", ':6: repeat: "0 25 * * *" is not a cron'],
])("%s is refused", (fields, reason) => expect(refusal(reservation(fields))).toContain(reason));
