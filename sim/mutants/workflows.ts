import type { Mutant } from "./mutant.ts";

export const OF_WORKFLOWS: Mutant[] = [
  {
    fault: "copies that bypass the fair order",
    caughtBy: "P5",
    patches: [
      {
        file: "src/core/scheduling/pass.ts",
        find: "import { Holds }",
        put: `import { place } from "./gate.ts"; import { findPlacements } from "./search.ts"; import { Holds }`,
      },
      {
        file: "src/core/scheduling/pass.ts",
        find: "startNominated(state, executor);",
        put: `startNominated(state, executor);
          for (const job of [...state.jobs.values()]) {
            const placements = job.controller.quorums?.fresh === 0 && job.jobClass && findPlacements(state, job, new Holds(state));
            if (placements) place(state, executor, job, placements);
          }`,
      },
    ],
  },
  {
    fault: "copies of one task on one node",
    caughtBy: "verification",
    patches: [{ file: "src/core/kinds/verified/quorums.ts", find: "if (!excluded.has(node)) return", put: "return" }],
  },
  {
    fault: "results that agree by their exit codes alone",
    caughtBy: "verification",
    patches: [{ file: "src/core/kinds/verified/votes.ts", find: "[exitCode, output, ", put: "[exitCode, " }],
  },
  {
    fault: "an outvoted node's unchecked results that stand",
    caughtBy: "verification",
    scenario: "liar-under-spot-checks",
    patches: [{ file: "src/core/kinds/verified/votes.ts", find: "quorum.record.needed === 1 &&", put: "false &&" }],
  },
  {
    fault: "a step that waits for only one of those it needs",
    caughtBy: "workflows",
    patches: [
      { file: "src/core/kinds/workflow/order.ts", find: "if (--dependant.unmet === 0)", put: "dependant.unmet = 0;" },
    ],
  },
  {
    fault: "a step's timer forgotten in a failover",
    caughtBy: "workflows",
    scenario: "workflow-across-the-linger",
    patches: [
      {
        file: "src/core/kinds/workflow/load.ts",
        find: "account(state, step);",
        put: "step.alarmAtMs = step.record.dueAtMs; account(state, step);",
      },
    ],
  },
  {
    fault: "a retried workflow that repeats its finished steps",
    caughtBy: "workflows",
    patches: [{ file: "src/core/kinds/workflow/load.ts", find: ".filter(isUnfinished)", put: "" }],
  },
  {
    fault: "a run for each occurrence that an outage missed",
    caughtBy: "schedules",
    scenario: "schedule-across-clock-changes",
    patches: [
      {
        file: "src/core/kinds/schedule/runs.ts",
        find: "latestOccurrence(spec, nextAtMs, state.nowMs)",
        put: "nextAtMs",
      },
    ],
  },
];
