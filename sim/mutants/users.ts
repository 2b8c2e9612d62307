import type { Mutant } from "./mutant.ts";

export const OF_USERS: Mutant[] = [
  {
    fault: "a user's turn that has no end",
    caughtBy: "P12",
    scenario: "costly-neighbour",
    patches: [{ file: "src/core/state/agenda.ts", find: "throttle.fuelLeft(user, nowMs) > 0", put: "true" }],
  },
  {
    fault: "leaving a disabled user's tasks to run",
    caughtBy: "P12",
    patches: [{ file: "src/core/requests/suspend.ts", find: 'job.controller.stop(attempt, "disabled");', put: ";" }],
  },
  {
    fault: "leaving a job in the backlog until it has caught up with a suspension",
    caughtBy: "P12",
    scenario: "catching-up",
    patches: [
      {
        file: "src/core/lifecycle/suspension.ts",
        find: "for (const job of left.toReversed()) leaveBacklog(state, job);",
        put: "",
      },
      { file: "src/core/state/live/job.ts", find: "this.behind || ", put: "" },
    ],
  },
  {
    fault: "a new leader that does not tell the remaining dependants of an end",
    caughtBy: "P3",
    scenario: "catching-up",
    patches: [{ file: "src/core/load.ts", find: "state.jobs.dependencies.noteEnd(record)", put: "[]" }],
  },
  {
    fault: "opening a node to all when it is opened to some",
    caughtBy: "P12",
    patches: [
      {
        file: "src/model/node/access.ts",
        find: 'return access !== undefined && openTo.includes(access.slice("user ".length));',
        put: "return openTo.length > 0;",
      },
    ],
  },
  {
    fault: "leaving the queues' entries to a name's new user",
    caughtBy: "P12",
    patches: [{ file: "src/core/requests/users.ts", find: "retireInQueues(state, by, name);", put: "" }],
  },
  {
    fault: "a sign-out that forgets the earlier ones",
    caughtBy: "P12",
    patches: [{ file: "src/core/requests/credentials.ts", find: "untilMs > state.nowMs", put: "false" }],
  },
  {
    fault: "opening a fleet without its nodes",
    caughtBy: "P12",
    patches: [{ file: "src/core/nodes/opening.ts", find: "members.map(({ name }) => name)", put: "[]" }],
  },
];
