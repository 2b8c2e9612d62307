import type { Mutant } from "./mutant.ts";

export const OF_RESULTS: Mutant[] = [
  {
    fault: "dropping output without a word",
    caughtBy: "P10",
    patches: [
      {
        file: "src/agent/launcher/output/capture.ts",
        find: "return missing.length > 0 ? { ...outputs, missing } : outputs;",
        put: "return outputs;",
      },
    ],
  },
  {
    fault: "dropping output that a reader has not come to",
    caughtBy: "P10",
    patches: [
      {
        file: "src/agent/launcher/output/capture.ts",
        find: "if (!this.dropOne(awaited))",
        put: "if (!this.dropOne(false))",
      },
    ],
  },
  {
    fault: "letting a node delete results that are not stored",
    caughtBy: "P10",
    patches: [
      {
        file: "src/core/lifecycle/uploads.ts",
        find: "if (!record.missing?.some(isOnNode)) forget(state, retained);",
        put: "if (!record.missing?.some(isUploading)) forget(state, retained);",
      },
    ],
  },
  {
    fault: "taking a task whose file could not be kept for a success",
    caughtBy: "P10",
    patches: [{ file: "src/core/lifecycle/attempts.ts", find: "if (flaw && (", put: "if (false && (" }],
  },
  {
    fault: "running a program again because its result could not be kept",
    caughtBy: "P4",
    patches: [
      {
        file: "src/core/lifecycle/outcomes.ts",
        find: 'reason: "incomplete", verdict: "failed"',
        put: 'reason: "incomplete", verdict: "retry"',
      },
    ],
  },
  {
    fault: "a count of uploads that leaves out a workflow",
    caughtBy: "P10",
    patches: [{ file: "src/core/lifecycle/attempts.ts", find: "partOf ? [job, partOf] : [job]", put: "[job]" }],
  },
];
