import type { Mutant } from "./mutant.ts";

const file = "src/server/loop/cluster-time.ts";

export const OF_TIME: Mutant[] = [
  {
    fault: "believing a jump of the clock at once",
    caughtBy: "time",
    patches: [{ file, find: "if (bootMs < this.jump.followAtBootMs) return true;", put: "" }],
  },
  {
    fault: "believing the clock at a restart",
    caughtBy: "time",
    scenario: "clock-jumps",
    patches: [{ file, find: "Math.min(this.lastMs, referenceMs)", put: "this.lastMs" }],
  },
  {
    fault: "believing the clock just after a boot",
    caughtBy: "time",
    scenario: "clock-jumps",
    patches: [{ file, find: "return this.lastBootMs < this.trustAtBootMs;", put: "return false;" }],
  },
  {
    fault: "a standby that does not watch its clock",
    caughtBy: "time",
    scenario: "clock-jumps",
    patches: [{ file, find: "Math.min(this.lastMs, referenceMs)", put: "referenceMs" }],
  },
  {
    fault: "pruning by a jump of the clock that has lasted",
    caughtBy: "time",
    scenario: "clock-jumps",
    patches: [{ file, find: "this.leaps = record?.leaps ?? [];", put: "this.leaps = [];" }],
  },
];
