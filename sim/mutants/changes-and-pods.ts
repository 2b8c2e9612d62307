import type { Mutant } from "./mutant.ts";

export const OF_CHANGES_AND_PODS: Mutant[] = [
  {
    fault: "an extension that passes no gate",
    caughtBy: "P6",
    scenario: "limit-changed-before-a-window",
    patches: [
      { file: "src/core/requests/change.ts", find: "if (!window) return undefined;", put: "return undefined;" },
    ],
  },
  {
    fault: "a new limit that a returning agent is not told",
    caughtBy: "limits",
    scenario: "limit-changed-before-a-window",
    patches: [{ file: "src/core/nodes/sync.ts", find: "orderLimit(state, attempt);", put: "" }],
  },
  {
    fault: "a warning that comes with the stop",
    caughtBy: "limits",
    scenario: "limit-changed-before-a-window",
    patches: [
      { file: "src/agent/launcher/control/run.ts", find: "return atMs - warning.leadMs;", put: "return atMs;" },
    ],
  },
  {
    fault: "a pod known by its name",
    caughtBy: "P3",
    scenario: "pod-churn",
    patches: [
      {
        file: "src/kube/facts/mirror.ts",
        find: "if (!keys.has(key))",
        put: "if (!items.some((other) => other.metadata.name === item.metadata.name))",
      },
    ],
  },
  {
    fault: "a refused binding that keeps its room",
    caughtBy: "P3",
    scenario: "pod-churn",
    patches: [
      {
        file: "src/core/kinds/pod/orders.ts",
        find: 'finishAttempt(state, attempt, { ending: "lost", message: pod.refusal });',
        put: "",
      },
    ],
  },
  {
    fault: "another scheduler's pods that take no room",
    caughtBy: "P1",
    scenario: "pod-churn",
    patches: [{ file: "src/core/kinds/pod/nodes.ts", find: "host && facts ? sum(", put: "host && facts.claim ? sum(" }],
  },
];
